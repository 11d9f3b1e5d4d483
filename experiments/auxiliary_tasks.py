"""What the light, segmentation and depth heads each add to driving.

python experiments/auxiliary_tasks.py --out DIR [--full]
"""

import town

from jaxdrive.studies.catalogue import STUDIES

if __name__ == "__main__":
    town.run(STUDIES["tasks"], __doc__)
