from yolo_edge.cli.main import main

main()
