"""Each module proposes the candidates for one part of a prompt, and turns the chosen ones into that part of a plan."""
