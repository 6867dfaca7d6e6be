"""A package named xgboost, which Python finds only once this folder is on its path.

The path, unlike an entry in `sys.modules`, reaches worker processes too.
"""

from pathlib import Path

FOLDER = str(Path(__file__).parent)
