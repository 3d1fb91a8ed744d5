"""Small sound systems, each with a twin that differs in one place and has a fault."""

SETTINGS = 'schema = "schema.sql"\n[budget]\nsteps = 400\nschedules = 40\n'


def lifecycle(name, states, *events):
    head = (
        f'table = "{name}"\ncolumn = "state"\nstates = {states}\ninitial = "{states[0]}"\nterminal = "{states[-1]}"\n'
    )
    return head + "\n".join(events)


def table(name, first, more=""):
    return f"create table {name} (id serial primary key, state text not null default '{first}'{more});"


def add(name, first):
    return f'[events.add]\ncreates = "{first}"\nsql = "insert into {name} default values"'


def move(name, old, new, condition="true"):
    return (
        f'[events.{new}]\nfrom = "{old}"\nto = "{new}"\nwhen = "{condition}"\n'
        f"sql = \"update {name} set state = '{new}' where id = :id and state = '{old}' and {condition}\""
    )


def call(name, old, new, more=""):
    return f'[events.{name}]\nfrom = "{old}"\nto = "{new}"\ncall = "desk:{name}"\n{more}'


def assert_only_the_twin_fails(cli, write_suite, files, fault):
    name, old, new, rule = fault
    options = ("--only", "race" if rule.startswith("race") else "table,walk", "--seed", 1, "--fail-fast")
    sound = cli("check", "--suite", write_suite({"statefence.toml": SETTINGS, **files}), *options)
    assert sound.code == 0, sound.out
    assert old in files[name]
    faulty = write_suite({"statefence.toml": SETTINGS, **files, name: files[name].replace(old, new)})
    found = cli("check", "--suite", faulty, *options)
    assert found.rules <= {rule, "race/not-refused"}, found.out
    assert found.code == 1, found.out
