from sparsa.cli import main

main(prog_name="sparsa")
