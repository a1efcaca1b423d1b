from command_line import command  # noqa: F401
