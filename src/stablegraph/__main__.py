from stablegraph.cli.app import main

main()
