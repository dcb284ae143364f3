"""Records Ansible's answer to every case in cases/, in one run: python3 record.py

Needs ansible-playbook on PATH, with ansible.utils, community.general and netaddr.
A case is one line, in which ⏎ is a newline and ␍ a carriage return. Its answer is on the next
line, after "=> ": JSON, or "error". Cases in expr-*.txt are put inside {{ }}, string-*.txt has
YAML strings, file-*.txt template files, and conditions.txt what follows `when`.
"""
import json
import pathlib
import shutil
import subprocess
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
ANSWER = "=> "

# A task for each case would take minutes; this plugin makes the same calls from one task.
PLUGIN = """
import json
from ansible.plugins.action import ActionBase
from ansible.template import trust_as_template

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        answers = []
        for is_condition, template in json.load(open("cases.json")):
            evaluate = self._templar.evaluate_conditional if is_condition else self._templar.template
            try:
                answers.append(json.dumps(evaluate(trust_as_template(template))))
            except Exception:
                answers.append("error")
        json.dump(answers, open("answers.json", "w"))
        return {}
"""
PLAY = [{"hosts": "all", "gather_facts": False, "vars_files": [str(HERE / "vars.yaml")], "tasks": [{"record": {}}]}]


def is_case(line):
    return line and not line.startswith("//")


def template_for(path, line, work, number):
    text = line.replace("⏎", "\n").replace("␍", "\r")
    if path.name.startswith("expr-"):
        return "{{ " + text + " }}"
    if path.name.startswith("file-"):
        (work / "templates" / f"{number}.j2").write_bytes(text.encode())
        return "{%% set v = lookup('template', '%d.j2') %%}{{ '' if v is none else v | string }}" % number
    return text


def main(work):
    files = {
        path: [line for line in path.read_text().split("\n")[:-1] if not line.startswith(ANSWER)]
        for path in sorted((HERE / "cases").glob("*.txt"))
    }
    shutil.copytree(HERE / "templates", work / "templates")
    cases = [(path, line) for path, lines in files.items() for line in lines if is_case(line)]
    templates = [
        (path.name == "conditions.txt", template_for(path, line, work, number))
        for number, (path, line) in enumerate(cases)
    ]
    (work / "cases.json").write_text(json.dumps(templates))
    (work / "play.json").write_text(json.dumps(PLAY))
    (work / "action_plugins").mkdir()
    (work / "action_plugins" / "record.py").write_text(PLUGIN)
    subprocess.run(["ansible-playbook", "-i", "localhost,", "-c", "local", "play.json"], cwd=work, check=True)

    answers = iter(json.loads((work / "answers.json").read_text()))
    for path, lines in files.items():
        path.write_text("".join(f"{line}\n{ANSWER}{next(answers)}\n" if is_case(line) else f"{line}\n" for line in lines))


with tempfile.TemporaryDirectory() as directory:
    main(pathlib.Path(directory))
