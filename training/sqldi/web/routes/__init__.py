"""The routes under /api, a module for each job."""

from starlette.convertors import PathConvertor, register_url_convertor


class _NameConvertor(PathConvertor):
    """A table's name as in SQL, where slashes and line breaks can stand between quotes."""

    regex = '(?:[^/"]|"[^"]*")+'


register_url_convertor("name", _NameConvertor())
