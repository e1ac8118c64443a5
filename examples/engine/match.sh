#!/bin/sh
# Stands in for a match runner. Its engines are strongest at 120, 20 and 2.2.
#   thalweg run --engine examples/engine/spsa.txt --budget 300 -- \
#       examples/engine/match.sh {seed} -engine option.{plus} -engine option.{minus}
exec awk -- 'BEGIN {
    best["FutilityMargin"] = 120; width["FutilityMargin"] = 60
    best["AspirationWindow"] = 20; width["AspirationWindow"] = 20
    best["LmrDivisor"] = 2.2; width["LmrDivisor"] = 0.8
    srand(ARGV[1] % 1000003)  # as a number: some awks take any text for one seed
    for (i = 2; i < ARGC; i++) {
        if (ARGV[i] == "-engine") { side++; continue }
        split(ARGV[i], option, "=")
        name = substr(option[1], length("option.") + 1)
        elo[side] -= 100 * ((option[2] - best[name]) / width[name]) ^ 2
    }
    expected = 1 / (1 + 10 ^ ((elo[2] - elo[1]) / 400))
    for (game = 1; game <= 16; game++) {
        if (rand() < 0.4) draws++; else if (rand() < expected) wins++; else losses++
        printf "Score of plus vs minus: %d - %d - %d  [%.3f] %d\n", wins, losses, draws,
            (wins + draws / 2) / game, game
    }
}' "$@"
