"""A plan of 18 tickets in three epics, with a project and a scripted agent for it.

Most tickets call an earlier one's code. `api.1` and `cli.1` edit one line. `db.1` renames a
function that `db.2` starts to call, so each passes alone and they fail together. The first try of
`cli.3` changes nothing. The benchmark runs the same, with $WORK and $SUITE seconds of sleep.
"""

import json

_USUAL = {1: [], 2: [1], 3: [1], 4: [2], 5: [3], 6: [4, 5]}
_NEEDS = {"api": _USUAL, "cli": _USUAL, "db": _USUAL | {2: []}}
TICKETS = {
    f"{epic}.{number}": [f"{epic}.{each}" for each in earlier]
    for epic, needs in _NEEDS.items()
    for number, earlier in needs.items()
}

FILES = {
    "lib/core.sh": "greet() { echo hello; }\n",
    "lib/plugins.sh": 'PLUGINS="core"\n',
    "tests/core.sh": '[ "$(greet)" = hello ]\n',
    "check": """
        [ -z "$SUITE" ] || sleep "$SUITE"
        for file in lib/*.sh; do . "./$file" || exit 1; done
        for test in tests/*.sh; do
          (set -e; . "./$test")
          [ $? = 0 ] || { echo "FAILED $test"; exit 1; }
        done
    """,
}

AGENT = """
name=$(echo "$WARP_TICKET" | tr . _)
needs=$(sed -n 's/.*"body":"Calls \\([^"]*\\)".*/\\1/p' | tr . _)
greeting=$(sed 's/(.*//' lib/core.sh)
echo "$WARP_TICKET $WARP_REPAIR" >> "$HERE/tries"
[ -z "$WORK" ] || sleep "$WORK"
# The first four all start from the same commit, however the machine is loaded.
until [ -n "$WORK" ] || [ "$(wc -l < "$HERE/tries")" -ge "${TOGETHER:-4}" ]; do sleep 0.02; done

[ "$name" = cli_3 ] && [ -z "$WARP_REPAIR" ] && exit 0
case $name in
  api_1 | cli_1)
    plugins=$(sed -n 's/^PLUGINS="\\(.*\\)"/\\1/p' lib/plugins.sh | tr ' ' '\\n')
    echo "PLUGINS=\\"$(echo $(printf '%s\\n' $plugins $name | sort -u))\\"" > lib/plugins.sh
    extra="echo \\$PLUGINS | grep -q $name" ;;
  db_1)
    for file in lib/core.sh $(grep -l greet tests/*.sh); do
      sed s/greet/welcome/ "$file" > new && mv new "$file"
    done
    echo '{"changed_tests": "greet is now welcome."}' > "$WARP_RESULT" ;;
  db_2) extra="$greeting > /dev/null" ;;
esac
echo "$name() { echo $name; }" > "lib/$name.sh"
{ for each in $name $needs; do echo "[ \\"\\$($each)\\" = $each ]"; done; echo "$extra"; } \\
  > "tests/$name.sh"
"""


def backlog():
    """As a beads export."""

    def row(id, links, **fields):
        dependencies = [{"issue_id": id, "depends_on_id": to, "type": kind} for to, kind in links]
        issue = {"id": id, "title": f"Build {id}", "status": "open", "dependencies": dependencies}
        return json.dumps(issue | fields) + "\n"

    rows = [row(epic, [], issue_type="epic") for epic in _NEEDS]
    for id, needs in TICKETS.items():
        links = [(id.partition(".")[0], "parent-child"), *((each, "blocks") for each in needs)]
        rows.append(row(id, links, issue_type="task", description=f"Calls {' '.join(needs)}"))
    return "".join(rows)
