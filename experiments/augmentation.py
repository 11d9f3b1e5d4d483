"""What augmentation and balancing each add to driving.

python experiments/augmentation.py --out DIR [--full]
"""

import dataclasses

import town

from jaxdrive.studies.catalogue import STUDIES

if __name__ == "__main__":
    variants = {**STUDIES["augmentation"].variants, **STUDIES["balancing"].variants}
    town.run(dataclasses.replace(STUDIES["balancing"], variants=variants), __doc__)
