from tickwire.tools.cli import main

main()
