"""The headings, statuses, priorities and months of exports that are not in warp's own words.

Each is spelled as `words.keyword` leaves it: in lower case, and without accents.
"""


def _table(**meanings: str) -> dict[str, str]:
    return {
        word: meaning.replace("_", " ")
        for meaning, words in meanings.items()
        for word in words.split(", ")
    }


HEADINGS = _table(
    issue_key="cle de ticket, cle du ticket, clave de incidencia, clave de la incidencia, "
    "chave da item, chave do item, work item key",
    issue_id="id de ticket, id du ticket, id de la incidencia, id de incidencia, id da item, "
    "id do item, work item id",
    summary="resume, resumen, resumo",
    title="titre, titulo",
    description="descripcion, descricao",
    issue_type="type de ticket, tipo de incidencia, tipo de item, work type",
    status="etat, statut, estado",
    status_category="categorie d'etat, categoria de estado, categoria do status",
    priority="priorite, prioridad, prioridade",
    assignee="personne assignee, responsable, persona asignada, responsavel, assigned to",
    created="creation, creada, criado, created date",
    labels="etiquettes, etiquetas, categorias",
    parent_key="cle parent, cle du parent, clave principal, chave pai",
    parent="principal, pai, parent task",
    blocked_by="blocked by (dependencies)",
    blocks="blocking (dependencies)",
    completed="completed at",
    canceled="canceled at, cancelled",
)
LINK_DIRECTIONS = _table(
    blocked_by="inward, entrant, entrante, entrada, interno, interna",
    blocks="outward, sortant, saliente, salida, saida, externo, externa",
)
STATUSES = _table(
    to_do="a faire, ouvert, nouveau, tareas por hacer, por hacer, abierta, abierto, "
    "tarefas pendentes, itens pendentes, a fazer, para fazer, aberto, aberta",
    in_progress="en cours, en curso, en progreso, em andamento, em progresso",
    in_review="en revue, revue en cours, en revision, em revisao, em analise",
    done="termine, termine(e), terminee, fini, fait, ferme, fermee, resolu, finalizada, "
    "finalizado, listo, hecho, cerrada, resuelta, concluido, concluida, itens concluidos, feito, "
    "fechado, resolvido",
    cancelled="annule, annulee, cancelada, cancelado",
)
PRIORITIES = _table(
    highest="la plus haute, la plus elevee, la mas alta, muy alta, mais alta, altissima",
    high="haute, elevee, alta",
    medium="moyenne, moyen, media",
    low="basse, faible, baja, baixa",
    lowest="la plus basse, la plus faible, la mas baja, muy baja, mais baixa",
)
MONTHS = _table(
    Jan="janv, ene",
    Feb="fevr, fev",
    Mar="mars",
    Apr="avr, abr",
    May="mai",
    Jun="juin",
    Jul="juil",
    Aug="aout, ago",
    Sep="sept, set",
    Oct="out",
    Dec="dec, dic, dez",
)
