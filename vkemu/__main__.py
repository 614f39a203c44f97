from vkemu.cli import main

main()
