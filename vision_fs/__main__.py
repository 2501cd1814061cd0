from vision_fs.cli import main

main()
