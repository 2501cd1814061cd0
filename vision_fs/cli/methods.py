from vision_fs.cli import options
from vision_fs.cli.output import print_json, print_table


def methods(
    threads: options.Threads = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """List the selectors, codecs, quantisers and descriptors."""
    from vision_fs.workflows.methods import list_methods

    rows = list_methods()
    if json:
        print_json(rows)
        return
    lines = []
    for row in rows:
        about = row["error"] or row["summary"]
        lines.append(
            (row["name"], row["kind"], row["labels"] or "", "(plug-in) " * bool(row["plugin"]) + about)
        )
        if row["options"]:
            defaults = ", ".join(f"{key}={value}".lower() for key, value in row["options"].items())
            lines.append(("", "", "", f"  {defaults}"))
    print_table(("name", "kind", "labels", "description and options"), lines)
