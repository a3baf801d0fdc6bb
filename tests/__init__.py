"""Under pytest, every annotation and array shape in polyjax is checked at each call."""

from beartype import BeartypeConf, beartype

typechecked = beartype(conf=BeartypeConf(is_pep484_tower=True))  # an int may stand for a float
