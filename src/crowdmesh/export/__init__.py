"""The files that a reconstruction is saved as: glTF, tables, meshes and the viewer."""

from crowdmesh.export.outputs import DEFAULT_OUTPUTS, OUTPUT_FILES, check_outputs, encode_output, write_outputs

__all__ = ["DEFAULT_OUTPUTS", "OUTPUT_FILES", "check_outputs", "encode_output", "write_outputs"]
