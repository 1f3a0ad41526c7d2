"""Any Markdown plan: finds what its tasks are, and hands it to the reader for that shape."""

from dispatcher.imports.readers import checklist, gsd, kiro, sections, spec_kit, todos
from dispatcher.imports.readers.outline import parse_outline
from dispatcher.imports.readers.rows import Export
from dispatcher.imports.readers.sequence import find_steps


def read_markdown(text: str, name: str, by_section: bool) -> Export:
    outline = parse_outline(text, name)
    if todos.has_todos(outline):
        return todos.read_todos(outline)
    if outline.has_task_elements:
        return gsd.read_gsd(outline)
    sections.apply_purposes(outline)
    if spec_kit.is_spec_kit(outline):
        outline.root.prune()
        return spec_kit.read_spec_kit(outline, by_section)
    sections.merge_repeats(outline)
    if not sections.take_named_headings(outline):
        sections.take_headings_without_tasks(outline)
    sections.skip_sections_without_tasks(outline)
    outline.keep_tasks()
    find_steps(outline.root)
    if kiro.is_kiro(outline):
        return kiro.read_kiro(outline, by_section)
    return checklist.read_checklist(outline, by_section)
