from dua.cli.commands import main

main()
