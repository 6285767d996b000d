"""One module for each family of commands; `main` imports only the one that is called."""
