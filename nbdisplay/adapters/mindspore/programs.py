from .. import Adapter

ADAPTERS: dict[type, Adapter] = {}
