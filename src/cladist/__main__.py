from cladist.cli.main import main

main()
