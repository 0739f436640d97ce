"""The command line. A command imports what it needs when it runs, so --help is quick."""
