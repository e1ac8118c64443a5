from thalweg.cli import main

main(prog_name="thalweg")
