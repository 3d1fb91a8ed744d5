"""Steps, the executor that runs them and the oracle that judges them."""
