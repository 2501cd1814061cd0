def encode() -> None:
    raise NotImplementedError
