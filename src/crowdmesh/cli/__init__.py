"""The `crowdmesh` command. Each subcommand imports its work only when it runs, so that help appears at once."""

from crowdmesh.cli.app import main

__all__ = ["main"]
