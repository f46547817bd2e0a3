from dua.cli import main

main()
