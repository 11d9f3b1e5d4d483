from jaxdrive.cli.main import main

raise SystemExit(main())
