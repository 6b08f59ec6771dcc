from idsenv.cli import main

raise SystemExit(main())
