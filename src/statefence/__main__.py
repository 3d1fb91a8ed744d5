from statefence.cli import main

main()
