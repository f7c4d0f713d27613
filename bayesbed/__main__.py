from bayesbed.cli import main

main()
