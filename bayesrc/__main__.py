from bayesrc.cli import main

raise SystemExit(main())
