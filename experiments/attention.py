"""What each kind of attention is worth, against CBAM.

python experiments/attention.py --out DIR [--full]
"""

import town

from jaxdrive.studies.catalogue import STUDIES

if __name__ == "__main__":
    town.run(STUDIES["attention"], __doc__)
