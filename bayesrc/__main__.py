from bayesrc.cli import program

raise SystemExit(program())
