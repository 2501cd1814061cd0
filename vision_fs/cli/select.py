def select() -> None:
    raise NotImplementedError
