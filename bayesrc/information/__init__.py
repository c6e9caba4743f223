"""The reward-complexity frontier and where subjects stand against it. No PyMC here."""
