def compress() -> None:
    raise NotImplementedError
