"""The public contract of components, as checks that a plugin's own tests can run.

def test_contract():
    check_component(MyLearner, params={"depth": 3})
"""

from shapeyard.testing.checking import ContractError, check_component, run_checks
from shapeyard.testing.drawings import toy_dataset
from shapeyard.testing.rules import Outcome

__all__ = ["ContractError", "Outcome", "check_component", "run_checks", "toy_dataset"]
