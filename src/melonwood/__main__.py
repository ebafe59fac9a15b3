"""`python -m melonwood` is the command."""

from melonwood.cli import main

if __name__ == "__main__":
    main()
