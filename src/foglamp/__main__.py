from foglamp.cli import main

main()
