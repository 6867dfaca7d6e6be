"""`python -m hornbeam`."""

from hornbeam._cli import main

if __name__ == "__main__":
    main()
