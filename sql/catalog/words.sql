-- How a text column's value becomes words. Stored models depend on every detail: a change here
-- needs a new _token_version() and a way to read the old one.

-- Overlapping pairs of characters, each with its combining marks. A lone character stands alone.
CREATE OR REPLACE FUNCTION sqldi._bigrams(run text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on
AS $$
DECLARE
    marks CONSTANT text := '\u0E31\u0E34-\u0E3A\u0E47-\u0E4E\u0EB1\u0EB4-\u0EBC\u0EC8-\u0ECE'
        '\u102B-\u103E\u1056-\u1059\u17B4-\u17D3\u17DD\u3099\u309A';
    characters text[] := regexp_split_to_array(run COLLATE "C", '(?![' || marks || '])');
BEGIN
    IF cardinality(characters) = 1 THEN
        RETURN characters;
    END IF;
    RETURN ARRAY(
        SELECT first || second FROM unnest(characters, characters[2:]) AS pair (first, second)
        WHERE second IS NOT NULL);
END
$$;

-- The built-in collation pg_c_utf8 does not depend on the operating system, and is faster than the
-- tables in unicode.sql. But only on PostgreSQL 18 does it have their version of Unicode.
-- The server's version is checked at each call, because pg_upgrade carries this function over.
CREATE OR REPLACE FUNCTION sqldi._words(phrase text, token_version integer) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on
AS $$
DECLARE
    -- Soft hyphens, joiners, direction marks and variation selectors.
    invisible CONSTANT text := '[\u00AD\u034F\u061C\u180B-\u180F\u200C-\u200F\u202A-\u202E'
        '\u2060-\u206F\uFE00-\uFE0F\uFEFF\U000E0000-\U000E01EF]';
    -- Thai, Lao, Myanmar, Khmer, kana, Yi and Han.
    unspaced CONSTANT text := '[\u0E01-\u0E4E\u0E81-\u0ECE\u0EDC-\u0EDF\u1000-\u103F\u1050-\u108F'
        '\u1780-\u17DD\u3005-\u3007\u3041-\u30FF\u31F0-\u31FF\u3400-\u4DBF\u4E00-\u9FFF'
        '\uA000-\uA48C\uF900-\uFAFF\U00020000-\U000323AF]';
    hangul CONSTANT text := '[\uAC00-\uD7A3]';
    cleaned text COLLATE "C" := phrase;
    major integer;
BEGIN
    IF octet_length(cleaned) = length(cleaned) OR getdatabaseencoding() <> 'UTF8' THEN
        cleaned := regexp_replace(lower(cleaned), '[\x01-\x1F!-/:-@[-`{-\x7F]+', ' ', 'g');
        RETURN array_remove(string_to_array(cleaned, ' '), '');
    END IF;

    cleaned := normalize(regexp_replace(cleaned, invisible, '', 'g'), NFKC);
    major := current_setting('server_version_num')::integer / 10000;
    IF major = 18 OR major >= 17 AND token_version = 1 THEN
        cleaned := regexp_replace(lower(cleaned COLLATE pg_c_utf8),
                                  '[[:punct:][:space:][:cntrl:]\u200B]+', ' ', 'g');
    ELSE
        IF major < 18 THEN
            cleaned := sqldi._require_normalizable(cleaned);
        END IF;
        cleaned := regexp_replace(sqldi._lower(cleaned) COLLATE "C", sqldi._separators(), ' ', 'g');
    END IF;
    -- Greek has two small forms of one capital sigma.
    cleaned := replace(cleaned, chr(962), chr(963));
    -- Korean joins particles and endings to a word. Pairs of syllables find the word within that,
    -- and the first syllable finds a word that has no other.
    IF token_version >= 2 AND cleaned ~ hangul THEN
        cleaned := array_to_string(ARRAY(
            SELECT unnest(CASE WHEN length(run) > 1 AND run ~ hangul
                               THEN left(run, 1) || sqldi._bigrams(run) ELSE ARRAY[run] END)
            FROM string_to_table(regexp_replace(cleaned, hangul || '+', ' \& ', 'g'), ' ') AS run), ' ');
    END IF;
    IF cleaned !~ unspaced THEN
        RETURN array_remove(string_to_array(cleaned, ' '), '');
    END IF;
    RETURN ARRAY(
        SELECT unnest(CASE WHEN run ~ unspaced THEN sqldi._bigrams(run) ELSE ARRAY[run] END)
        FROM string_to_table(regexp_replace(cleaned, unspaced || '+', ' \& ', 'g'), ' ') AS run
        WHERE run <> '');
END
$$;

CREATE OR REPLACE FUNCTION sqldi.words(phrase text) RETURNS text[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN sqldi._words(phrase, sqldi._token_version());
COMMENT ON FUNCTION sqldi.words IS 'The words of a text, as training and scoring see them';
