-- The formulas of IBM's Db2 performance reports. They read nothing from this server. Shares go in
-- and come out as percentages, and an unknown argument gives an unknown result.

CREATE OR REPLACE FUNCTION sqldi_perf._refuse_argument(problem text, remedy text)
RETURNS double precision
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE invalid_parameter_value USING MESSAGE = problem, HINT = remedy;
END
$$;

-- Returns the value. NaN sorts above every bound, so it is refused as well.
CREATE OR REPLACE FUNCTION sqldi_perf._within(
    name text, value double precision, low double precision, high double precision DEFAULT 1e15,
    but_not double precision DEFAULT NULL)
RETURNS double precision
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF value NOT BETWEEN low AND high OR value = but_not THEN
        PERFORM sqldi_perf._refuse_argument(
            format('%s cannot be %s', name, value),
            format('Give a number from %s to %s%s.', low, high, ', other than ' || but_not));
    END IF;
    RETURN value;
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._positive(name text, value double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN sqldi_perf._within(name, value, 0, but_not => 0);

CREATE OR REPLACE FUNCTION sqldi_perf.whatif_itr(etr double precision, busy double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN 100 * sqldi_perf._within('etr', etr, 0) / sqldi_perf._within('busy', busy, 0, 100, 0);
COMMENT ON FUNCTION sqldi_perf.whatif_itr(float8, float8) IS
    'Throughput if the CPUs, now busy percent of the time, were always busy. No fitted constant';

CREATE OR REPLACE FUNCTION sqldi_perf.whatif_itr(
    etr double precision, busy double precision, cpus double precision, new_cpus double precision,
    exponent double precision DEFAULT 0.83)
RETURNS double precision
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN sqldi_perf.whatif_itr(etr, busy)
     * (sqldi_perf._positive('new_cpus', new_cpus) / sqldi_perf._positive('cpus', cpus))
       ^ sqldi_perf._within('exponent', exponent, 0, 1);
COMMENT ON FUNCTION sqldi_perf.whatif_itr(float8, float8, float8, float8, float8) IS
    'Throughput of new_cpus fully busy CPUs. The exponent 0.83 is a fit to IBM''s hardware, with 2 '
    'and 8 processors under SAP';

CREATE OR REPLACE FUNCTION sqldi_perf.whatif_response_time(
    users double precision, etr double precision, think_s double precision DEFAULT 10)
RETURNS double precision
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    cycle_s float8 := sqldi_perf._positive('users', users) / sqldi_perf._positive('etr', etr);
BEGIN
    IF cycle_s < sqldi_perf._within('think_s', think_s, 0) THEN
        PERFORM sqldi_perf._refuse_argument(
            format('%s users who think for %s s cannot make %s requests a second',
                   users, think_s, etr),
            format('Give a think_s of at most %s.', cycle_s));
    END IF;
    RETURN cycle_s - think_s;
END
$$;
COMMENT ON FUNCTION sqldi_perf.whatif_response_time IS
    'Seconds per request, by Little''s law. The think time of 10 s is a fit to IBM''s SAP runs';

CREATE OR REPLACE FUNCTION sqldi_perf.whatif_data_sharing(
    single_itr double precision, group_itr double precision, members double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN 100 * (1 - sqldi_perf._within('group_itr', group_itr, 0)
                  / sqldi_perf._within('members', members, 1)
                  / sqldi_perf._positive('single_itr', single_itr));
COMMENT ON FUNCTION sqldi_perf.whatif_data_sharing IS
    'Percent of throughput that a group loses against as many lone servers. No fitted constant';

CREATE OR REPLACE FUNCTION sqldi_perf.whatif_distance(
    base_us double precision, km double precision, round_trips double precision DEFAULT 1)
RETURNS double precision
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN sqldi_perf._within('base_us', base_us, 0)
     + 10 * sqldi_perf._within('km', km, 0) * sqldi_perf._within('round_trips', round_trips, 0);
COMMENT ON FUNCTION sqldi_perf.whatif_distance IS
    'Microseconds per request at a distance, and so a floor for a synchronous commit. No fitted '
    'constant: 10 per km is light in fibre, there and back';

CREATE OR REPLACE FUNCTION sqldi_perf.whatif_ziip(
    cps double precision, cp_busy double precision, ziips double precision,
    ziip_busy double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN 100 * sqldi_perf._ratio(
    ziips * ziip_busy,
    sqldi_perf._within('cps', cps, 0) * sqldi_perf._within('cp_busy', cp_busy, 0, 100)
    + sqldi_perf._within('ziips', ziips, 0) * sqldi_perf._within('ziip_busy', ziip_busy, 0, 100));
COMMENT ON FUNCTION sqldi_perf.whatif_ziip IS
    'Percent of the work that runs on zIIPs; NULL if all are idle. No fitted constant';

CREATE OR REPLACE FUNCTION sqldi_perf.whatif_zhyperlink(
    reads_per_txn double precision,
    OUT elapsed_saved_pct double precision, OUT extra_cpu_pct double precision)
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    SELECT 100 * n / (1.14 * n + 24.05), 100 * n / (2.58 * n + 130.6)
    FROM sqldi_perf._within('reads_per_txn', reads_per_txn, 0) n;
END;
COMMENT ON FUNCTION sqldi_perf.whatif_zhyperlink(float8) IS
    'Time saved and CPU added if reads spin and do not sleep. All four constants are a fit to '
    'IBM''s hardware, at 7.5 and 28 reads per transaction';

CREATE OR REPLACE FUNCTION sqldi_perf.whatif_zhyperlink(
    reads_per_txn double precision, spin_us double precision, avoided_us double precision,
    OUT extra_cpu_us double precision)
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN sqldi_perf._within('reads_per_txn', reads_per_txn, 0)
     * (sqldi_perf._within('spin_us', spin_us, 0)
        - sqldi_perf._within('avoided_us', avoided_us, 0));
COMMENT ON FUNCTION sqldi_perf.whatif_zhyperlink(float8, float8, float8) IS
    'CPU microseconds added per transaction, if a read spins for spin_us and so avoids avoided_us '
    'of interrupt and dispatch. No fitted constant';

CREATE OR REPLACE FUNCTION sqldi_perf.whatif_wait_cut(
    shares double precision[], cuts double precision[])
RETURNS double precision
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    total float8;
    saved float8;
BEGIN
    IF cardinality(shares) <> cardinality(cuts) THEN
        PERFORM sqldi_perf._refuse_argument(
            format('shares has %s elements, and cuts has %s', cardinality(shares),
                   cardinality(cuts)),
            'Give one cut for each share.');
    END IF;
    SELECT sum(sqldi_perf._within('a share', share, 0, 100)),
           CASE WHEN count(share * cut) = count(*)
                THEN coalesce(sum(share * sqldi_perf._within('a cut', cut, 0, 100)), 0) / 100 END
    INTO total, saved
    FROM unnest(shares, cuts) w (share, cut);
    -- Shares that were computed may add up to a hair over 100.
    IF total > 100 + 1e-6 THEN
        PERFORM sqldi_perf._refuse_argument(
            format('shares add up to %s', total),
            'Give percentages of one elapsed time, such as one application''s in wait_profile.');
    END IF;
    RETURN saved;
END
$$;
COMMENT ON FUNCTION sqldi_perf.whatif_wait_cut IS
    'Percent of elapsed time saved if waits with these shares of it fall by these percentages. No '
    'fitted constant';

CREATE OR REPLACE FUNCTION sqldi_perf.whatif_list_prefetch(
    pages double precision, page_kb double precision, ms_per_io double precision,
    in_flight double precision DEFAULT 1, OUT ms double precision, OUT mb_per_s double precision)
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    SELECT elapsed, pages * sqldi_perf._positive('page_kb', page_kb) / elapsed
    FROM (SELECT sqldi_perf._positive('pages', pages) * sqldi_perf._positive('ms_per_io', ms_per_io)
                 / sqldi_perf._within('in_flight', in_flight, 1)) e (elapsed);
END;
COMMENT ON FUNCTION sqldi_perf.whatif_list_prefetch IS
    'Time and rate of reading scattered pages, in_flight at a time. No fitted constant';

CREATE OR REPLACE FUNCTION sqldi_perf.whatif_ftb(
    levels double precision, data_pages double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN 100 * (sqldi_perf._within('levels', levels, 1) - 1)
     / (levels + sqldi_perf._within('data_pages', data_pages, 0));
COMMENT ON FUNCTION sqldi_perf.whatif_ftb IS
    'Percent of a lookup''s getpages saved if it went straight to the leaf. No fitted constant';

CREATE OR REPLACE FUNCTION sqldi_perf.whatif_huffman(
    old_saved double precision, new_saved double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN 100 * (1 - (100 - sqldi_perf._within('new_saved', new_saved, 0, 100))
                  / (100 - sqldi_perf._within('old_saved', old_saved, 0, 100, 100)));
COMMENT ON FUNCTION sqldi_perf.whatif_huffman IS
    'Percent of the remaining pages saved if compression saves new_saved percent in place of '
    'old_saved. No fitted constant';

CREATE OR REPLACE FUNCTION sqldi_perf.whatif_encryption(
    reads_per_s double precision, writes_per_s double precision, page_kb double precision,
    cpus double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN (SELECT 100 * (sqldi_perf._within('reads_per_s', reads_per_s, 0) * read_us
                      + sqldi_perf._within('writes_per_s', writes_per_s, 0) * write_us)
               / 1e6 / sqldi_perf._positive('cpus', cpus)
        FROM (SELECT (sqldi_perf._within('page_kb', page_kb, 4, 32) - 4) / (32 - 4)) s (size),
             LATERAL (SELECT 1 + (6 - 1) * size, 1.13 + (3.5 - 1.13) * size) c (read_us, write_us));
COMMENT ON FUNCTION sqldi_perf.whatif_encryption IS
    'Percent of the CPUs spent on encrypting pages. The costs, from 4 to 32 KB, are a fit to '
    'IBM''s hardware, a z14: 1 to 6 microseconds a read, and 1.13 to 3.5 a write';
