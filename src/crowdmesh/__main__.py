from crowdmesh.cli import main

main()
