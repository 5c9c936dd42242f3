-- A text array that counts as a string type. Where overloads differ, PostgreSQL gives an untyped
-- parameter a string type, so this makes VARIADIC $1 an array, with or without preloading.
CREATE TYPE sqldi.value_list;
CREATE FUNCTION sqldi._value_list_in(cstring, oid, integer) RETURNS sqldi.value_list
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'sqldi_value_list_in';
CREATE FUNCTION sqldi._value_list_out(sqldi.value_list) RETURNS cstring
LANGUAGE internal STABLE STRICT PARALLEL SAFE AS 'array_out';
CREATE FUNCTION sqldi._value_list_recv(internal, oid, integer) RETURNS sqldi.value_list
LANGUAGE internal STABLE STRICT PARALLEL SAFE AS 'array_recv';
CREATE FUNCTION sqldi._value_list_send(sqldi.value_list) RETURNS bytea
LANGUAGE internal STABLE STRICT PARALLEL SAFE AS 'array_send';

CREATE TYPE sqldi.value_list (
    INPUT = sqldi._value_list_in, OUTPUT = sqldi._value_list_out,
    RECEIVE = sqldi._value_list_recv, SEND = sqldi._value_list_send,
    ELEMENT = text, SUBSCRIPT = raw_array_subscript_handler, STORAGE = extended, CATEGORY = 'S');
