def methods() -> None:
    raise NotImplementedError
