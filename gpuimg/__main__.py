from gpuimg.cli.main import main

main()
