from vedute.cli import main

main()
