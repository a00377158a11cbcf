-- Generated from src/stores by `npm run sql`, for review. Nothing loads this file.
-- The comments say what the interpreter does between the statements. @now is a variable, @removed.length counts the
-- rows of a list, and @removed.seq.key is a JSON array with those columns of each row.

-- ROUTINE commit, which writes
-- takes: name, owner, delivers, keep_dead, skips_due, pauses_since, claim_for, max_entries, max_bytes, dead_holds_key, expire_after, keep_results, max_results, is_partitioned, spares_claims, skips_inbox, wants_counts, has_delivered, room, since_revision, since_partition, #removals, #unless_repeated, #failures, #releases, #results, #renewals, #assignments, #additions, #requests, #own_kinds
-- gives: overview, renewed, unsettled, pauses, added, abandoned, expired, conflicting, claimed, prefetched, unassigned, news, partitions
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @backlog IS NULL THEN 0 END;
  -- if 0:
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (@name, 0, 0, 0, 0, @now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
    SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
    SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @max_entries IS NULL OR @max_bytes IS NULL OR @dead_holds_key IS NULL THEN 0 END;
  -- if 0:
    SELECT coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes), coalesce(@dead_holds_key, dead_holds_key)
      FROM recloser_backlogs WHERE name = @name; -- into @max_entries, @max_bytes, @dead_holds_key
  SELECT CASE WHEN @has_delivered = 1 AND @total_entries > @total_dead THEN 0 END;
  -- if 0:
    SELECT @now; -- into @delivered_at
  -- if results has rows:
    INSERT INTO recloser_results (backlog, id, number, key, attempts, key_digest, partition, status, result, queued_at, delivered_at, kept_until)
      SELECT @backlog, id, @results_to + ordinal, coalesce(key, nullif(former_key, '')),
      attempts + coalesce(earlier_attempts, 0), key_digest, partition, status, result, queued_at, @now, @now + @keep_results
      FROM (SELECT *, (SELECT CASE WHEN payload_kind = 'value' THEN coalesce(former_key, '') ELSE '' END FROM recloser_entries WHERE seq = results_rows.seq) AS former_key,
      (SELECT earlier_attempts FROM recloser_entries WHERE seq = results_rows.seq) AS earlier_attempts
      FROM (SELECT value ->> '$[0]' AS seq, value ->> '$[1]' AS id, value ->> '$[2]' AS ordinal, value ->> '$[3]' AS key, value ->> '$[4]' AS attempts, value ->> '$[5]' AS key_digest, value ->> '$[6]' AS partition, value ->> '$[7]' AS status, value ->> '$[8]' AS result, value ->> '$[9]' AS queued_at FROM jsonb_each(@results.seq.id.ordinal.key.attempts.key_digest.partition.status.result.queued_at)) AS results_rows LIMIT @results.length) AS found WHERE seq IS NULL OR former_key IS NOT NULL
      ON CONFLICT (id, backlog) DO UPDATE SET (number, key, attempts, key_digest, partition, status, result, queued_at, delivered_at, kept_until) = (excluded.number, excluded.key, excluded.attempts, excluded.key_digest, excluded.partition, excluded.status, excluded.result, excluded.queued_at, excluded.delivered_at, excluded.kept_until);
    SELECT @results_to + @results.length, least(@prune_at, @now + @keep_results + 60000); -- into @results_to, @prune_at
    SELECT CASE WHEN @results_to - @results_from >= @max_results THEN 0 END;
    -- if 0:
      DELETE FROM recloser_results INDEXED BY recloser_results_number
        WHERE backlog = @backlog AND number > 0 AND number BETWEEN @results_from AND @results_to - @max_results;
      SELECT @results_to - @max_results + 1; -- into @results_from
  SELECT CASE WHEN @prune_at <= @now THEN 0 END;
  -- if 0:
    DELETE FROM recloser_results INDEXED BY recloser_results_number
      WHERE backlog = @backlog AND number > 0 AND number BETWEEN @results_from AND @results_from + 5000 AND kept_until <= @now;
    SELECT number, kept_until + 60000 FROM recloser_results INDEXED BY recloser_results_number
      WHERE backlog = @backlog AND number > 0 AND number BETWEEN @results_from AND @results_to ORDER BY number LIMIT 1; -- into @first_kept, @prune_at
    SELECT coalesce(@first_kept, @results_to + 1); -- into @results_from
  -- for each of unless_repeated, with @seq:
    SELECT seq FROM recloser_entries WHERE seq = @seq AND NOT repeated; -- append to removals
  -- if removals has rows:
    -- empty removed
    DELETE FROM recloser_entries WHERE seq IN (SELECT value AS seq FROM jsonb_each(@removals.seq)) AND owner IS NOT DISTINCT FROM @owner RETURNING seq, key, partition, place, blocked, dead, bytes; -- append to removed
    -- if removed has rows:
      DELETE FROM recloser_payloads WHERE seq IN (SELECT value AS seq FROM jsonb_each(@removed.seq));
      SELECT partition, sum(dead) - count(*) AS pending, -sum(dead) AS dead
        FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS dead FROM jsonb_each(@removed.partition.dead)) AS removed_rows GROUP BY partition; -- append to changes
      SELECT @total_entries - @removed.length, @total_bytes - (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@removed.bytes)) AS removed_rows); -- into @total_entries, @total_bytes
      -- for each of removed, with @seq, @key, @partition, @place, @blocked:
        SELECT CASE WHEN @key IS NOT NULL AND @blocked = 0 THEN 0 END;
        -- if 0:
          UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
            ORDER BY key, place, seq LIMIT 1)
            RETURNING partition, due_at AS due; -- append to changes
  -- for each of failures, with @seq, @delay, @error, @kind, @cause, @status, @answer, @streak, @strikes:
    SELECT CASE WHEN EXISTS (SELECT 1 FROM recloser_entries WHERE seq = @seq AND owner IS NOT DISTINCT FROM @owner) THEN 0 END;
    -- if 0:
      UPDATE recloser_entries
        SET attempts = attempts + 1, streak = @streak, strikes = @strikes, due_at = @now + coalesce(@delay, 0),
        last_error = @error, kind = @kind, cause = @cause, status = @status, answer = @answer, failed_at = @now,
        first_strike_at = coalesce(first_strike_at, CASE WHEN @strikes > 0 THEN @now END),
        owner = NULL, claimed_until = NULL
        WHERE seq = @seq RETURNING partition, due_at AS due; -- append to changes
      SELECT CASE WHEN @delay IS NULL THEN 0 END;
      -- if 0:
        UPDATE recloser_entries SET dead = 1, revision = @revision WHERE seq = @seq RETURNING key, partition, place, blocked; -- into @key, @partition, @place, @blocked
        SELECT @partition AS partition, -1 AS pending, 1 AS dead; -- append to changes
        SELECT CASE WHEN @dead_holds_key = 0 AND @key IS NOT NULL THEN 0 END;
        -- if 0:
          UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = @seq;
          SELECT CASE WHEN @blocked = 0 THEN 0 END;
          -- if 0:
            UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
              ORDER BY key, place, seq LIMIT 1)
              RETURNING partition, due_at AS due; -- append to changes
    -- otherwise:
      SELECT @seq AS seq; -- append to unsettled
  -- if releases has rows:
    UPDATE recloser_entries SET owner = NULL, claimed_until = NULL, prefetched = 0 WHERE seq IN (SELECT value AS seq FROM jsonb_each(@releases.seq)) AND owner IS NOT DISTINCT FROM @owner
      RETURNING partition, due_at AS due; -- append to changes
  -- if renewals has rows:
    SELECT seq FROM recloser_entries WHERE seq IN (SELECT value AS seq FROM jsonb_each(@renewals.seq)) AND owner IS NOT DISTINCT FROM @owner; -- append to renewed
    UPDATE recloser_entries SET owner = @owner, claimed_until = @now + @claim_for, prefetched = 0
      WHERE seq IN (SELECT value AS seq FROM jsonb_each(@renewed.seq));
  -- for each of assignments, with @seq, @target:
    SELECT key, partition, place, blocked, dead, due_at FROM recloser_entries WHERE seq = @seq; -- into @key, @partition, @place, @blocked, @dead, @due
    SELECT CASE WHEN @partition = '' AND @blocked = 0 THEN 0
      WHEN @seq < 0 THEN 1 END;
    -- if 0:
      UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
        ORDER BY key, place, seq LIMIT 1)
        RETURNING partition, due_at AS due; -- append to changes
      SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @target AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
      UPDATE recloser_entries SET partition = @target, place = greatest(place, @last_place + 1),
        blocked = CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END WHERE seq = @seq;
      SELECT @partition AS partition, @dead - 1 AS pending, -@dead AS dead; -- append to changes
      SELECT @target AS partition, 1 - @dead AS pending, @dead AS dead, @due AS due; -- append to changes
    -- if 1:
      SELECT CASE WHEN (SELECT partition FROM recloser_scheduled WHERE seq = -@seq) = '' THEN 0 END;
      -- if 0:
        UPDATE recloser_scheduled SET partition = @target WHERE seq = -@seq;
        SELECT '' AS partition, -1 AS scheduled; -- append to schedule_changes
        SELECT @target AS partition, 1 AS scheduled; -- append to schedule_changes
  SELECT CASE WHEN @skips_inbox = 0 OR @schedule_from <= @now THEN 0 END;
  -- if 0:
    SELECT CASE WHEN @has_inbox = 1 THEN 0 END;
    -- if 0:
      SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at, defer_for FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
        UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox
        WHERE backlog = @name ORDER BY ticket LIMIT 2000) AS listed)
        AS summed WHERE bytes_before < 16777216; -- append to incoming
      -- if incoming has rows:
        -- for each of incoming, with @ticket, @id, @key, @partition, @format, @payload_kind, @bytes, @queued_at, @defer_for:
          SELECT least(@queued_at + @skew, @now); -- into @queued_at
          SELECT least(@pending_from, @queued_at), greatest(@inbox_from, @ticket); -- into @pending_from, @inbox_from
          SELECT seq FROM recloser_entries INDEXED BY recloser_entries_id WHERE backlog = @backlog AND id = @id
            UNION ALL SELECT -seq FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_id
            WHERE backlog = @backlog AND TRUE AND id = @id AND @total_scheduled > 0 LIMIT 1; -- into @seq
          SELECT CASE WHEN @seq IS NULL THEN 0
            WHEN (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = @seq AND key IS NOT DISTINCT FROM @key)
            OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -@seq AND key IS NOT DISTINCT FROM @key))
            AND (SELECT recloser_is_same_payload(format, body, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket))) FROM recloser_payloads WHERE seq = @seq) THEN 1 END;
          -- if 0:
            SELECT CASE WHEN @defer_for IS NOT NULL OR @key IS NOT NULL AND @schedule_from <= @queued_at
              AND (SELECT due_at FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_key
              WHERE backlog = @backlog AND key IS NOT NULL AND key = @key ORDER BY s.due_at, s.seq LIMIT 1) <= @queued_at THEN 0 END;
            -- if 0:
              SELECT @queued_at + coalesce(@defer_for, 0); -- into @due_at
              INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
                VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @queued_at, @due_at, @revision); -- into @seq
              INSERT INTO recloser_payloads VALUES (-@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
              SELECT @total_scheduled + 1, @total_bytes + @bytes, least(@schedule_from, @due_at); -- into @total_scheduled, @total_bytes, @schedule_from
              SELECT @partition AS partition, 1 AS scheduled; -- append to schedule_changes
            -- otherwise:
              SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
              -- if 0:
                SELECT CASE WHEN @partition <> '' THEN 0 END;
                -- if 0:
                  SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
                  SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
                  -- if 0:
                    SELECT ''; -- into @partition
                SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
                SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
              -- otherwise:
                SELECT 0; -- into @blocked
              INSERT INTO recloser_entries
                (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
                VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
                CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
                CASE WHEN FALSE THEN @owner END, CASE WHEN FALSE THEN @now + @claim_for END); -- into @seq
              INSERT INTO recloser_payloads VALUES (@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
              SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
              SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
          -- if 1:
            UPDATE recloser_entries SET repeated = TRUE WHERE seq = @seq AND claimed_until IS NOT NULL;
          -- otherwise:
            SELECT 'ENTRY_CONFLICT: another transaction stored a different entry with the id ' || @id, substr(@id, 1, 480) || '~' || CAST(@revision AS text) || CAST(@ticket AS text); -- into @error, @id
            SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
            -- if 0:
              SELECT CASE WHEN @partition <> '' THEN 0 END;
              -- if 0:
                SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
                SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
                -- if 0:
                  SELECT ''; -- into @partition
              SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
              SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
            -- otherwise:
              SELECT 0; -- into @blocked
            INSERT INTO recloser_entries
              (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
              VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
              CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
              CASE WHEN FALSE THEN @owner END, CASE WHEN FALSE THEN @now + @claim_for END); -- into @seq
            INSERT INTO recloser_payloads VALUES (@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
            SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
            SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
            UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = @error WHERE seq = @seq;
            UPDATE recloser_entries SET dead = 1, revision = @revision WHERE seq = @seq RETURNING key, partition, place, blocked; -- into @key, @partition, @place, @blocked
            SELECT @partition AS partition, -1 AS pending, 1 AS dead; -- append to changes
            SELECT CASE WHEN @dead_holds_key = 0 AND @key IS NOT NULL THEN 0 END;
            -- if 0:
              UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = @seq;
              SELECT CASE WHEN @blocked = 0 THEN 0 END;
              -- if 0:
                UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
                  ORDER BY key, place, seq LIMIT 1)
                  RETURNING partition, due_at AS due; -- append to changes
            SELECT seq, id, key, partition, payload_kind, bytes,
              coalesce(first_queued_at, queued_at) AS first_queued_at,
              attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = @seq; -- append to conflicting
        DELETE FROM recloser_inbox WHERE backlog = @name AND ticket IN (SELECT value AS ticket FROM jsonb_each(@incoming.ticket));
        SELECT CASE WHEN EXISTS (SELECT 1 FROM (SELECT value AS defer_for FROM jsonb_each(@incoming.defer_for)) AS incoming_rows WHERE defer_for IS NOT NULL) THEN 0 END;
        -- if 0:
          DELETE FROM recloser_delayed_inbox WHERE backlog = @name AND ticket IN (SELECT value AS ticket FROM jsonb_each(@incoming.ticket));
        SELECT CASE WHEN @incoming.length = 2000 OR (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@incoming.bytes)) AS incoming_rows) >= 16777216 THEN 0 END;
        -- if 0:
          SELECT 1; -- into @is_behind
  SELECT CASE WHEN @schedule_from <= @now AND @skips_due IS NULL AND @paused_until IS NULL THEN 0 END;
  -- if 0:
    SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT -seq AS seq, seq AS ticket, id, key, partition, payload_kind, bytes, due_at AS queued_at,
      (SELECT format FROM recloser_payloads WHERE seq = -s.seq) AS format
      FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_due
      WHERE backlog = @backlog AND revision > 0 AND due_at BETWEEN @schedule_from AND CASE WHEN @is_behind = 1 THEN @queued_at ELSE @now END
      ORDER BY s.due_at, s.seq LIMIT 2000) AS listed)
      AS summed WHERE bytes_before < 16777216; -- append to come_due
    -- empty unscheduled
    SELECT -seq AS seq FROM (SELECT value AS seq FROM jsonb_each(@come_due.seq)) AS come_due_rows WHERE seq < 0; -- append to unscheduled
    -- if unscheduled has rows:
      -- empty removed
      DELETE FROM recloser_scheduled WHERE seq IN (SELECT value AS seq FROM jsonb_each(@unscheduled.seq)) RETURNING -seq AS seq, partition, bytes; -- append to removed
      SELECT partition, -count(*) AS scheduled FROM (SELECT value AS partition FROM jsonb_each(@removed.partition)) AS removed_rows GROUP BY partition; -- append to schedule_changes
      SELECT @total_scheduled - @removed.length, @total_bytes - (SELECT coalesce(sum(bytes), 0) FROM (SELECT value AS bytes FROM jsonb_each(@removed.bytes)) AS removed_rows); -- into @total_scheduled, @total_bytes
      -- for each of come_due, with @ticket, @id, @key, @partition, @format, @payload_kind, @bytes, @queued_at:
        SELECT least(@pending_from, @queued_at); -- into @pending_from
        SELECT seq FROM recloser_entries INDEXED BY recloser_entries_id WHERE backlog = @backlog AND id = @id
          UNION ALL SELECT -seq FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_id
          WHERE backlog = @backlog AND TRUE AND id = @id AND @total_scheduled > 0 LIMIT 1; -- into @seq
        SELECT CASE WHEN @seq IS NULL THEN 0
          WHEN (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = @seq AND key IS NOT DISTINCT FROM @key)
          OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -@seq AND key IS NOT DISTINCT FROM @key)) AND EXISTS (SELECT 1 FROM recloser_payloads WHERE seq = @seq AND format = @format AND body = (SELECT body FROM recloser_payloads WHERE seq = -@ticket)) THEN 1 END;
        -- if 0:
          SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
          -- if 0:
            SELECT CASE WHEN @partition <> '' THEN 0 END;
            -- if 0:
              SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
              SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
              -- if 0:
                SELECT ''; -- into @partition
            SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
            SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
          -- otherwise:
            SELECT 0; -- into @blocked
          INSERT INTO recloser_entries
            (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
            VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
            CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
            CASE WHEN FALSE THEN @owner END, CASE WHEN FALSE THEN @now + @claim_for END); -- into @seq
          INSERT INTO recloser_payloads VALUES (@seq, @format, (SELECT body FROM recloser_payloads WHERE seq = -@ticket));
          SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
          SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
        -- if 1:
          UPDATE recloser_entries SET repeated = TRUE WHERE seq = @seq AND claimed_until IS NOT NULL;
        -- otherwise:
          SELECT 'ENTRY_CONFLICT: another transaction stored a different entry with the id ' || @id, substr(@id, 1, 480) || '~' || CAST(@revision AS text) || CAST(@ticket AS text); -- into @error, @id
          SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
          -- if 0:
            SELECT CASE WHEN @partition <> '' THEN 0 END;
            -- if 0:
              SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
              SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
              -- if 0:
                SELECT ''; -- into @partition
            SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
            SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
          -- otherwise:
            SELECT 0; -- into @blocked
          INSERT INTO recloser_entries
            (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
            VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
            CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
            CASE WHEN FALSE THEN @owner END, CASE WHEN FALSE THEN @now + @claim_for END); -- into @seq
          INSERT INTO recloser_payloads VALUES (@seq, @format, (SELECT body FROM recloser_payloads WHERE seq = -@ticket));
          SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
          SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
          UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = @error WHERE seq = @seq;
          UPDATE recloser_entries SET dead = 1, revision = @revision WHERE seq = @seq RETURNING key, partition, place, blocked; -- into @key, @partition, @place, @blocked
          SELECT @partition AS partition, -1 AS pending, 1 AS dead; -- append to changes
          SELECT CASE WHEN @dead_holds_key = 0 AND @key IS NOT NULL THEN 0 END;
          -- if 0:
            UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = @seq;
            SELECT CASE WHEN @blocked = 0 THEN 0 END;
            -- if 0:
              UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
                ORDER BY key, place, seq LIMIT 1)
                RETURNING partition, due_at AS due; -- append to changes
          SELECT seq, id, key, partition, payload_kind, bytes,
            coalesce(first_queued_at, queued_at) AS first_queued_at,
            attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = @seq; -- append to conflicting
      DELETE FROM recloser_payloads WHERE seq IN (SELECT value AS seq FROM jsonb_each(@removed.seq));
  SELECT 0, 0, 0; -- into @inbox_entries, @inbox_scheduled, @inbox_bytes
  SELECT CASE WHEN @is_behind = 1 AND (@wants_counts = 1 OR @additions.length > 0) THEN 0 END;
  -- if 0:
    SELECT count(*), count(defer_for), coalesce(sum(bytes), 0) FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
      UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox WHERE backlog = @name; -- into @inbox_entries, @inbox_scheduled, @inbox_bytes
  SELECT @now; -- into @queued_at
  -- for each of additions, with @is_alias, @id, @key, @partition, @format, @payload_kind, @start, @bytes, @claims, @is_once, @defer_for, @delay, @error, @kind, @cause, @status, @answer, @streak, @strikes:
    SELECT CASE WHEN @is_alias = 1 THEN 0 END;
    -- if 0:
      SELECT CASE WHEN @id IS NOT NULL THEN 0 END;
      -- if 0:
        SELECT seq FROM recloser_entries INDEXED BY recloser_entries_id WHERE backlog = @backlog AND id = @id
          UNION ALL SELECT -seq FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_id
          WHERE backlog = @backlog AND TRUE AND id = @id AND @total_scheduled > 0 LIMIT 1; -- into @seq
        SELECT CASE WHEN @seq IS NULL AND @is_once = 1 THEN 0 END;
        -- if 0:
          SELECT 0 FROM recloser_results WHERE id = @id AND backlog = @backlog AND kept_until > @now; -- into @seq
        SELECT CASE WHEN @seq IS NOT NULL THEN 0 END;
        -- if 0:
          SELECT @id; -- into @stored_id
      SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
      -- if 0:
        SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
        SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
        -- if 0:
          SELECT @key; -- into @stored_key
    -- otherwise:
      SELECT CASE WHEN @stored_id IS NOT NULL OR @stored_key IS NOT NULL THEN 0 END;
      -- if 0:
        SELECT coalesce(@stored_id, @id), coalesce(@stored_key, @key); -- into @id, @key
        SELECT NULL, NULL; -- into @stored_id, @stored_key
      SELECT seq FROM recloser_entries INDEXED BY recloser_entries_id WHERE backlog = @backlog AND id = @id
        UNION ALL SELECT -seq FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_id
        WHERE backlog = @backlog AND TRUE AND id = @id AND @total_scheduled > 0 LIMIT 1; -- into @seq
      SELECT CASE WHEN @seq IS NOT NULL THEN 0 END;
      -- if 0:
        SELECT CASE WHEN (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = @seq AND key IS NOT DISTINCT FROM @key)
          OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -@seq AND key IS NOT DISTINCT FROM @key)) AND EXISTS (SELECT 1 FROM recloser_payloads WHERE seq = @seq AND format = @format AND body = @body) THEN 0 END;
        -- if 0:
          UPDATE recloser_entries SET repeated = TRUE WHERE seq = @seq AND claimed_until IS NOT NULL;
        SELECT CASE WHEN @seq > 0 THEN 0 END;
        -- if 0:
          SELECT 'exists' AS outcome, seq, id, key, partition, payload_kind, bytes,
            coalesce(first_queued_at, queued_at) AS first_queued_at,
            attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = @seq; -- append to added, with_payload
        -- otherwise:
          SELECT 'exists' AS outcome, -seq AS seq, id, key, partition, payload_kind, bytes, 0 AS dead, 0 AS attempts, revision,
            queued_at, queued_at AS first_queued_at, due_at AS scheduled_for FROM recloser_scheduled WHERE seq = -@seq; -- append to added, with_payload
      -- otherwise:
        SELECT CASE WHEN @is_once = 1 THEN 0 END;
        -- if 0:
          SELECT 0 FROM recloser_results WHERE id = @id AND backlog = @backlog AND kept_until > @now; -- into @seq
        SELECT CASE WHEN @seq IS NOT NULL THEN 0
          WHEN @total_entries + @total_scheduled + @inbox_entries >= coalesce(@max_entries, 10000000)
          OR @total_bytes + @inbox_bytes + @bytes > coalesce(@max_bytes, 10737418240) THEN 1
          WHEN @is_behind = 1 AND @key IS NOT NULL AND @defer_for IS NULL THEN 2
          WHEN @error IS NULL AND (@defer_for IS NOT NULL OR @key IS NOT NULL AND @schedule_from <= @queued_at
          AND (SELECT due_at FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_key
          WHERE backlog = @backlog AND key IS NOT NULL AND key = @key ORDER BY s.due_at, s.seq LIMIT 1) <= @queued_at) THEN 3 END;
        -- if 0:
          SELECT 'delivered' AS outcome, @seq AS seq; -- append to added
        -- if 1:
          SELECT 'full' AS outcome, @seq AS seq; -- append to added
        -- if 2:
          INSERT INTO recloser_inbox (backlog, id, key, partition, format, payload_kind, bytes, body, queued_at)
            VALUES (@name, @id, @key, @partition, @format, @payload_kind, @bytes, @body, @time);
          SELECT @inbox_entries + 1, @inbox_bytes + @bytes; -- into @inbox_entries, @inbox_bytes
          SELECT 'deferred' AS outcome, @seq AS seq; -- append to added
        -- if 3:
          SELECT @queued_at + coalesce(@defer_for, 0); -- into @due_at
          INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
            VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @queued_at, @due_at, @revision); -- into @seq
          INSERT INTO recloser_payloads VALUES (-@seq, @format, @body);
          SELECT @total_scheduled + 1, @total_bytes + @bytes, least(@schedule_from, @due_at); -- into @total_scheduled, @total_bytes, @schedule_from
          SELECT @partition AS partition, 1 AS scheduled; -- append to schedule_changes
          SELECT 'deferred' AS outcome, @seq AS seq; -- append to added
        -- otherwise:
          SELECT CASE WHEN @claims = 1 AND (@is_paused = 1 OR (@pause_revision > 0 AND coalesce(
            (SELECT paused FROM recloser_pauses WHERE partition = @partition AND backlog = @backlog), 0) = 1)) THEN 0 END;
          -- if 0:
            SELECT 0; -- into @claims
          SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
          -- if 0:
            SELECT CASE WHEN @partition <> '' THEN 0 END;
            -- if 0:
              SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
              SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
              -- if 0:
                SELECT ''; -- into @partition
            SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
            SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
          -- otherwise:
            SELECT 0; -- into @blocked
          INSERT INTO recloser_entries
            (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
            VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
            CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
            CASE WHEN @claims = 1 AND @blocked = 0 THEN @owner END, CASE WHEN @claims = 1 AND @blocked = 0 THEN @now + @claim_for END); -- into @seq
          INSERT INTO recloser_payloads VALUES (@seq, @format, @body);
          SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
          SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
          SELECT CASE WHEN @error IS NOT NULL THEN 0 END;
          -- if 0:
            UPDATE recloser_entries
              SET attempts = attempts + 1, streak = @streak, strikes = @strikes, due_at = @now + coalesce(@delay, 0),
              last_error = @error, kind = @kind, cause = @cause, status = @status, answer = @answer, failed_at = @now,
              first_strike_at = coalesce(first_strike_at, CASE WHEN @strikes > 0 THEN @now END),
              owner = NULL, claimed_until = NULL
              WHERE seq = @seq RETURNING partition, due_at AS due; -- append to changes
            SELECT CASE WHEN @delay IS NULL THEN 0 END;
            -- if 0:
              UPDATE recloser_entries SET dead = 1, revision = @revision WHERE seq = @seq RETURNING key, partition, place, blocked; -- into @key, @partition, @place, @blocked
              SELECT @partition AS partition, -1 AS pending, 1 AS dead; -- append to changes
              SELECT CASE WHEN @dead_holds_key = 0 AND @key IS NOT NULL THEN 0 END;
              -- if 0:
                UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = @seq;
                SELECT CASE WHEN @blocked = 0 THEN 0 END;
                -- if 0:
                  UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
                    ORDER BY key, place, seq LIMIT 1)
                    RETURNING partition, due_at AS due; -- append to changes
          SELECT CASE WHEN @claims = 1 AND @blocked = 0 THEN 'claimed' ELSE 'stored' END AS outcome, @seq AS seq; -- append to added
  SELECT CASE WHEN @claims_from <= @now AND @spares_claims = 0 AND @delivers = 1 THEN 0 END;
  -- if 0:
    SELECT seq FROM recloser_entries INDEXED BY recloser_entries_claimed WHERE backlog = @backlog AND owner IS NOT NULL AND claimed_until >= @claims_from AND claimed_until <= @now AND prefetched = 1 ORDER BY claimed_until, seq LIMIT 1000; -- append to unconfirmed
    UPDATE recloser_entries SET owner = NULL, claimed_until = NULL, prefetched = 1 WHERE seq IN (SELECT value AS seq FROM jsonb_each(@unconfirmed.seq))
      RETURNING partition, due_at AS due; -- append to changes
    SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause FROM recloser_entries INDEXED BY recloser_entries_claimed WHERE backlog = @backlog AND owner IS NOT NULL AND claimed_until >= @claims_from AND claimed_until <= @now AND prefetched = 0 ORDER BY claimed_until, seq LIMIT 1000; -- append to abandoned
    UPDATE recloser_entries SET owner = @owner, claimed_until = @now + @claim_for, prefetched = 0
      WHERE seq IN (SELECT value AS seq FROM jsonb_each(@abandoned.seq));
  SELECT CASE WHEN @expire_after IS NOT NULL THEN 0 END;
  -- if 0:
    SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at BETWEEN @pending_from AND @now - @expire_after
      AND owner IS NULL AND payload_kind IN (SELECT value AS payload_kind FROM jsonb_each(@own_kinds.payload_kind)) ORDER BY queued_at, seq LIMIT 1000; -- append to expired
    -- for each of expired, with @seq:
      UPDATE recloser_entries SET kind = 'expired', cause = 'expired', last_error = coalesce(last_error, 'expired') WHERE seq = @seq;
      UPDATE recloser_entries SET dead = 1, revision = @revision WHERE seq = @seq RETURNING key, partition, place, blocked; -- into @key, @partition, @place, @blocked
      SELECT @partition AS partition, -1 AS pending, 1 AS dead; -- append to changes
      SELECT CASE WHEN @dead_holds_key = 0 AND @key IS NOT NULL THEN 0 END;
      -- if 0:
        UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = @seq;
        SELECT CASE WHEN @blocked = 0 THEN 0 END;
        -- if 0:
          UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
            ORDER BY key, place, seq LIMIT 1)
            RETURNING partition, due_at AS due; -- append to changes
  SELECT CASE WHEN @keep_dead IS NOT NULL AND @total_dead > 0 THEN 0 END;
  -- if 0:
    SELECT seq FROM recloser_entries INDEXED BY recloser_entries_death WHERE backlog = @backlog AND dead = 1 AND payload_kind IN (SELECT value AS payload_kind FROM jsonb_each(@own_kinds.payload_kind)) AND revision < (@now - @keep_dead + 1) * 1000 ORDER BY revision, seq LIMIT 1000; -- append to outlived
    -- if outlived has rows:
      -- empty removed
      DELETE FROM recloser_entries WHERE seq IN (SELECT value AS seq FROM jsonb_each(@outlived.seq)) RETURNING seq, key, partition, place, blocked, dead, bytes; -- append to removed
      -- if removed has rows:
        DELETE FROM recloser_payloads WHERE seq IN (SELECT value AS seq FROM jsonb_each(@removed.seq));
        SELECT partition, sum(dead) - count(*) AS pending, -sum(dead) AS dead
          FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS dead FROM jsonb_each(@removed.partition.dead)) AS removed_rows GROUP BY partition; -- append to changes
        SELECT @total_entries - @removed.length, @total_bytes - (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@removed.bytes)) AS removed_rows); -- into @total_entries, @total_bytes
        -- for each of removed, with @seq, @key, @partition, @place, @blocked:
          SELECT CASE WHEN @key IS NOT NULL AND @blocked = 0 THEN 0 END;
          -- if 0:
            UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
              ORDER BY key, place, seq LIMIT 1)
              RETURNING partition, due_at AS due; -- append to changes
  -- if changes has rows:
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT @backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), @revision,
      CASE WHEN max(pending) > 0 THEN @now END
      FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS pending, value ->> '$[2]' AS dead, value ->> '$[3]' AS due FROM jsonb_each(@changes.partition.pending.dead.due)) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    SELECT @total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT value AS dead FROM jsonb_each(@changes.dead)) AS changes_rows), @revision; -- into @total_dead, @last_revision
  -- if schedule_changes has rows:
    INSERT INTO recloser_scheduled_counts
      SELECT @backlog, partition, sum(scheduled) FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS scheduled FROM jsonb_each(@schedule_changes.partition.scheduled)) AS schedule_changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled;
    DELETE FROM recloser_scheduled_counts
      WHERE backlog = @backlog AND partition IN (SELECT value AS partition FROM jsonb_each(@schedule_changes.partition)) AND scheduled = 0;
    SELECT due_at FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_due
      WHERE backlog = @backlog AND revision > 0 AND due_at >= @schedule_from ORDER BY s.due_at, s.seq LIMIT 1; -- into @schedule_from
    SELECT @revision; -- into @last_revision
  SELECT CASE WHEN @keep_dead IS NOT NULL AND @total_dead > 0 THEN 0 END;
  -- if 0:
    SELECT revision / 1000 FROM recloser_entries INDEXED BY recloser_entries_death WHERE backlog = @backlog AND dead = 1 AND payload_kind IN (SELECT value AS payload_kind FROM jsonb_each(@own_kinds.payload_kind)) AND TRUE ORDER BY revision, seq LIMIT 1; -- into @first_death
  SELECT 0; -- into @most_wanted
  -- for each of requests, with @partition, @wake, @lease, @take_from, @wanted, @prefetch, @claim_order, @claim_bytes, @gap, @gap_age:
    SELECT greatest(@most_wanted, @wanted); -- into @most_wanted
    SELECT CASE WHEN @gap_age IS NOT NULL THEN 0 END;
    -- if 0:
      INSERT INTO recloser_partitions (backlog, name, revision, gap, gap_at)
        VALUES (@backlog, @partition, @revision, @gap, @now - @gap_age) ON CONFLICT (name, backlog) DO UPDATE
        SET revision = excluded.revision, gap = excluded.gap, gap_at = excluded.gap_at;
      SELECT @revision; -- into @last_revision
    SELECT CASE WHEN @wake = 1 THEN 0 END;
    -- if 0:
      -- empty woken
      SELECT seq FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = @partition AND dead = 0 AND blocked = 0 AND owner IS NULL AND due_at > @now ORDER BY due_at, seq LIMIT 1000; -- append to woken
      -- if woken has rows:
        UPDATE recloser_entries SET due_at = @now WHERE seq IN (SELECT value AS seq FROM jsonb_each(@woken.seq));
        UPDATE recloser_partitions SET due_from = least(due_from, @now), revision = @revision WHERE name = @partition AND backlog = @backlog;
        SELECT @revision; -- into @last_revision
    SELECT CASE WHEN @lease IS NOT NULL AND @paused_until IS NULL THEN 0 END;
    -- if 0:
      SELECT CASE WHEN lease_until > @now THEN lease_owner END, due_from FROM recloser_partitions WHERE name = @partition AND backlog = @backlog; -- into @lease_owner, @due_from
      SELECT CASE WHEN @lease = 'free' AND @lease_owner = @owner THEN 0 END;
      -- if 0:
        UPDATE recloser_partitions SET lease_owner = NULL, revision = @revision WHERE name = @partition AND backlog = @backlog;
        SELECT @revision; -- into @last_revision
      SELECT CASE WHEN @lease = 'take' AND (@lease_owner IS NULL OR @lease_owner IN (@owner, @take_from)) THEN 0 END;
      -- if 0:
        SELECT CASE WHEN @wanted + @prefetch = 0 AND @lease_owner = @owner THEN 0 END;
        -- if 0:
          UPDATE recloser_partitions SET lease_until = @now + @claim_for WHERE name = @partition AND backlog = @backlog;
        -- otherwise:
          INSERT INTO recloser_partitions (backlog, name, revision, lease_owner, lease_until)
            VALUES (@backlog, @partition, @revision, @owner, @now + @claim_for) ON CONFLICT (name, backlog) DO UPDATE
            SET revision = excluded.revision, lease_owner = excluded.lease_owner, lease_until = excluded.lease_until;
          SELECT @revision; -- into @last_revision
        SELECT CASE WHEN @wanted + @prefetch > 0 AND @expired.length < 1000 AND NOT (@is_paused = 1 OR (@pause_revision > 0 AND coalesce(
          (SELECT paused FROM recloser_pauses WHERE partition = @partition AND backlog = @backlog), 0) = 1)) THEN 0 END;
        -- if 0:
          SELECT CASE WHEN @wanted > 0 THEN 0 END;
          -- if 0:
            SELECT CASE WHEN @claim_order = 'least-tried' THEN 0 END;
            -- if 0:
              SELECT least(@claim_bytes, @room); -- into @claim_bytes
              -- empty chosen
              SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, partition, payload_kind, bytes,
                coalesce(first_queued_at, queued_at) AS first_queued_at,
                attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause FROM recloser_entries INDEXED BY recloser_entries_tried WHERE backlog = @backlog AND partition = @partition AND dead = 0 AND blocked = 0 AND owner IS NULL ORDER BY attempts, seq LIMIT @wanted) AS listed)
                AS summed WHERE bytes_before < @claim_bytes; -- append to chosen, claimed, with_payload
              -- if chosen has rows:
                UPDATE recloser_entries SET owner = @owner, claimed_until = @now + @claim_for, prefetched = 0
                  WHERE seq IN (SELECT value AS seq FROM jsonb_each(@chosen.seq));
                SELECT (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@chosen.bytes)) AS chosen_rows); -- into @chosen_bytes
                SELECT @room - @chosen_bytes, @claim_bytes - @chosen_bytes, @wanted - @chosen.length; -- into @room, @claim_bytes, @wanted
            -- otherwise:
              SELECT CASE WHEN @claim_order = 'newest' THEN 0 END;
              -- if 0:
                SELECT least(@claim_bytes, @room); -- into @claim_bytes
                -- empty chosen
                SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, partition, payload_kind, bytes,
                  coalesce(first_queued_at, queued_at) AS first_queued_at,
                  attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause FROM recloser_entries INDEXED BY recloser_entries_tried WHERE backlog = @backlog AND partition = @partition AND dead = 0 AND blocked = 0 AND owner IS NULL AND attempts <= 0 ORDER BY attempts DESC, seq DESC LIMIT @wanted) AS listed)
                  AS summed WHERE bytes_before < @claim_bytes; -- append to chosen, claimed, with_payload
                -- if chosen has rows:
                  UPDATE recloser_entries SET owner = @owner, claimed_until = @now + @claim_for, prefetched = 0
                    WHERE seq IN (SELECT value AS seq FROM jsonb_each(@chosen.seq));
                  SELECT (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@chosen.bytes)) AS chosen_rows); -- into @chosen_bytes
                  SELECT @room - @chosen_bytes, @claim_bytes - @chosen_bytes, @wanted - @chosen.length; -- into @room, @claim_bytes, @wanted
              SELECT least(@claim_bytes, @room); -- into @claim_bytes
              -- empty chosen
              SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, partition, payload_kind, bytes,
                coalesce(first_queued_at, queued_at) AS first_queued_at,
                attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = @partition AND dead = 0 AND blocked = 0 AND owner IS NULL AND due_at BETWEEN @due_from AND @now ORDER BY due_at, seq LIMIT @wanted) AS listed)
                AS summed WHERE bytes_before < @claim_bytes; -- append to chosen, claimed, with_payload
              -- if chosen has rows:
                UPDATE recloser_entries SET owner = @owner, claimed_until = @now + @claim_for, prefetched = 0
                  WHERE seq IN (SELECT value AS seq FROM jsonb_each(@chosen.seq));
                SELECT (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@chosen.bytes)) AS chosen_rows); -- into @chosen_bytes
                SELECT @room - @chosen_bytes, @claim_bytes - @chosen_bytes, @wanted - @chosen.length; -- into @room, @claim_bytes, @wanted
          SELECT CASE WHEN @prefetch > 0 THEN 0 END;
          -- if 0:
            -- empty chosen
            SELECT seq, id, key, partition, payload_kind, first_queued_at, bytes FROM (
              SELECT *, sum(bytes) OVER so_far - bytes AS bytes_before, max(attempts + prefetched) OVER so_far AS has_history
              FROM (
              SELECT seq, id, key, partition, payload_kind, coalesce(first_queued_at, queued_at) AS first_queued_at, bytes,
              attempts, prefetched FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = @partition AND dead = 0 AND blocked = 0 AND owner IS NULL AND due_at BETWEEN @due_from AND @now ORDER BY due_at, seq LIMIT @prefetch
              ) AS listed WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
              ) AS summed WHERE has_history = 0 AND bytes_before < least(@room, 1048576); -- append to chosen, prefetched, with_payload
            -- if chosen has rows:
              UPDATE recloser_entries SET owner = @owner, claimed_until = @now + @claim_for, prefetched = 1
                WHERE seq IN (SELECT value AS seq FROM jsonb_each(@chosen.seq));
              SELECT @room - (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@chosen.bytes)) AS chosen_rows); -- into @room
  SELECT least(@claims_from, @now + @claim_for); -- into @claims_from
  SELECT claimed_until FROM recloser_entries INDEXED BY recloser_entries_claimed WHERE backlog = @backlog AND owner IS NOT NULL AND claimed_until >= @claims_from ORDER BY claimed_until, seq LIMIT 1; -- into @claims_from
  SELECT CASE WHEN @last_revision = @revision THEN 0 END;
  -- if 0:
    UPDATE recloser_partitions INDEXED BY recloser_partitions_revision 
      SET due_from = CASE WHEN NOT (@pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = @backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = @backlog AND revision > 0 AND revision = @revision;
    SELECT name FROM recloser_partitions INDEXED BY recloser_partitions_empty
      WHERE backlog = @backlog AND pending = 0 AND dead = 0 AND revision < (@now - 60000) * 1000
      ORDER BY revision LIMIT 1000; -- append to emptied
    -- if emptied has rows:
      DELETE FROM recloser_partitions WHERE name IN (SELECT value AS name FROM jsonb_each(@emptied.name)) AND backlog = @backlog;
  SELECT queued_at FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from ORDER BY queued_at, seq LIMIT 1; -- into @oldest
  SELECT due_from FROM recloser_partitions INDEXED BY recloser_partitions_due
    WHERE backlog = @backlog AND due_from IS NOT NULL AND @is_paused = 0 ORDER BY due_from LIMIT 1; -- into @first_due
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (@now, coalesce(@oldest, @now), @total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes))
    WHERE name = @name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (@total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes));
  SELECT CASE WHEN @delivers = 1 THEN 0 END;
  -- if 0:
    SELECT CASE WHEN @since_revision > @last_revision THEN 0 END;
    -- if 0:
      SELECT 0; -- into @since_revision
    SELECT name AS partition, revision FROM recloser_partitions INDEXED BY recloser_partitions_revision
      WHERE backlog = @backlog AND revision > 0 AND (revision, name) > (@since_revision, @since_partition)
      ORDER BY revision, name LIMIT 1000; -- append to news, requests
    SELECT name, pending, gap, gap_at, added_at, CASE WHEN @paused_until IS NULL THEN lease_owner ELSE 'move' END AS lease_owner,
      CASE WHEN @paused_until IS NULL THEN lease_until ELSE @now + 1000 END AS lease_until,
      (SELECT count(*) FROM (
      SELECT 1 FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND recloser_partitions.due_from IS NOT NULL AND @is_paused = 0 AND due_at BETWEEN recloser_partitions.due_from AND @now
      ORDER BY due_at, seq LIMIT greatest(256, 2 * @most_wanted)
      ) AS due) AS ready,
      (SELECT bytes FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND recloser_partitions.due_from IS NOT NULL AND @is_paused = 0 AND due_at BETWEEN recloser_partitions.due_from AND @now
      ORDER BY due_at, seq LIMIT 1) AS next_bytes,
      (SELECT due_at FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND recloser_partitions.due_from IS NOT NULL AND @is_paused = 0 AND due_at > @now ORDER BY due_at, seq LIMIT 1) AS next_due
      FROM recloser_partitions WHERE name IN (SELECT value AS partition FROM jsonb_each(@requests.partition)) AND backlog = @backlog; -- append to partitions
    SELECT CASE WHEN @pause_revision = 0 THEN 0
      WHEN @pause_revision > @pauses_since THEN 1 END;
    -- if 0:
      SELECT 'complete'; -- into @pause_news
    -- if 1:
      SELECT CASE WHEN @pauses_since < (@now - 60000) * 1000 THEN 0 END;
      -- if 0:
        SELECT 'complete', 0; -- into @pause_news, @pauses_since
      -- otherwise:
        SELECT 'changes'; -- into @pause_news
        SELECT partition, paused FROM recloser_pauses INDEXED BY recloser_pauses_revision WHERE backlog = @backlog AND revision > 0 AND paused = 0 AND revision > @pauses_since; -- append to pauses
      SELECT partition, paused FROM recloser_pauses INDEXED BY recloser_pauses_revision WHERE backlog = @backlog AND revision > 0 AND paused = 1 AND revision > @pauses_since; -- append to pauses
    SELECT CASE WHEN @is_partitioned = 1 THEN 0 END;
    -- if 0:
      SELECT CASE WHEN EXISTS (SELECT 1 FROM recloser_partitions WHERE name = '' AND backlog = @backlog AND pending + dead > 0) THEN 0 END;
      -- if 0:
        SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq AS seq, payload_kind, bytes FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key IS NOT NULL ORDER BY key, place, seq LIMIT 500) AS listed)
          AS summed WHERE bytes_before < 4194304; -- append to unassigned, with_payload
        SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq AS seq, payload_kind, bytes FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = '' AND dead = 0 AND blocked = 0 AND owner IS NULL AND coalesce(key, '') = '' ORDER BY due_at, seq LIMIT 500) AS listed)
          AS summed WHERE bytes_before < 4194304; -- append to unassigned, with_payload
        SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq AS seq, payload_kind, bytes FROM recloser_entries INDEXED BY recloser_entries_unassigned WHERE backlog = @backlog AND dead = 1 AND partition = '' AND coalesce(key, '') = '' ORDER BY bytes, seq LIMIT 500) AS listed)
          AS summed WHERE bytes_before < 4194304; -- append to unassigned, with_payload
      SELECT CASE WHEN @total_scheduled > 0 AND (SELECT scheduled FROM recloser_scheduled_counts WHERE backlog = @backlog AND partition = '') > 0 THEN 0 END;
      -- if 0:
        SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT -seq AS seq, payload_kind, bytes FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_partition
          WHERE backlog = @backlog AND bytes >= 0 AND partition = '' ORDER BY s.due_at, s.seq LIMIT 500) AS listed)
          AS summed WHERE bytes_before < 4194304; -- append to unassigned, with_payload
  -- if with_payload has rows:
    SELECT seq, format, body FROM recloser_payloads WHERE seq IN (SELECT value AS seq FROM jsonb_each(@with_payload.seq)); -- attach
  SELECT @now AS now, @skew AS skew, @delivered_at AS delivered_at, @oldest AS oldest, @is_behind AS is_behind,
    @total_entries - @total_dead + @inbox_entries - @inbox_scheduled AS pending, @total_dead AS dead, @total_bytes + @inbox_bytes AS bytes,
    @first_due AS first_due, @claims_from AS first_claim, @total_scheduled + @inbox_scheduled AS scheduled,
    CASE WHEN @schedule_from <= @now THEN 1 END AS is_due, @is_paused AS is_paused,
    @pause_news AS pause_news, @last_revision AS revision, least(@first_death + @keep_dead,
    CASE WHEN @schedule_from > @now OR @skips_due IS NULL AND @paused_until IS NULL THEN @schedule_from WHEN @total_scheduled > 0 THEN @now + 1000 END) AS next_commit; -- append to overview

-- ROUTINE lookUp, which reads
-- takes: name, of_id, payload_bytes
-- gives: clock, entries, results
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT @now AS now, @skew AS skew; -- append to clock
  SELECT seq, id, key, partition, payload_kind, bytes,
    coalesce(first_queued_at, queued_at) AS first_queued_at,
    attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries INDEXED BY recloser_entries_id WHERE backlog = @backlog AND id = @of_id; -- append to entries
  SELECT -seq AS seq, id, key, partition, payload_kind, bytes, 0 AS dead, 0 AS attempts, revision,
    queued_at, queued_at AS first_queued_at, due_at AS scheduled_for FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_id
    WHERE backlog = @backlog AND TRUE AND id = @of_id AND @entries.length = 0; -- append to entries
  SELECT CASE WHEN @entries.length > 0 THEN 0 END;
  -- if 0:
    SELECT CASE WHEN @payload_bytes > 0 THEN 0 END;
    -- if 0:
      SELECT seq AS seq, format,
        CASE WHEN length(body) > @payload_bytes THEN substr(body, 1, CAST(@payload_bytes AS integer)) ELSE body END AS body
        FROM recloser_payloads WHERE seq IN (SELECT value AS seq FROM jsonb_each(@entries.seq)); -- attach
  -- otherwise:
    SELECT CASE WHEN @has_inbox = 1 THEN 0 END;
    -- if 0:
      SELECT -ticket AS seq, id, key, partition, bytes, 0 AS dead, 0 AS attempts, 0 AS revision,
        least(queued_at + @skew, @now) AS queued_at, queued_at + @skew AS first_queued_at,
        queued_at + @skew + defer_for AS scheduled_for FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
        UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox WHERE id = @of_id AND backlog IS NOT DISTINCT FROM @name ORDER BY id, ticket LIMIT 1; -- append to entries
      SELECT CASE WHEN @payload_bytes > 0 THEN 0 END;
      -- if 0:
        SELECT -ticket AS seq, format,
          CASE WHEN length(body) > @payload_bytes THEN substr(body, 1, CAST(@payload_bytes AS integer)) ELSE body END AS body
          FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
          UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox WHERE id = @of_id AND backlog IS NOT DISTINCT FROM @name ORDER BY id, ticket LIMIT 1; -- attach
    SELECT * FROM recloser_results WHERE id = @of_id AND backlog = @backlog AND kept_until > @now; -- append to results

-- ROUTINE storedAmong, which reads
-- takes: name, #ids
-- gives: stored
  SELECT id FROM recloser_backlogs WHERE name = @name; -- into @backlog
  -- for each of ids, with @id:
    SELECT id FROM recloser_entries INDEXED BY recloser_entries_id WHERE backlog = @backlog AND id = @id UNION ALL SELECT id FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_id
      WHERE backlog = @backlog AND TRUE AND id = @id; -- append to stored
    SELECT CASE WHEN @has_inbox = 1 THEN 0 END;
    -- if 0:
      SELECT id FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
        UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox WHERE id = @id AND backlog IS NOT DISTINCT FROM @name ORDER BY id, ticket LIMIT 1; -- append to stored

-- ROUTINE list, which reads
-- takes: name, most, pending_time, pending_seq, dead_time, dead_seq, of_key, of_partition, of_cause
-- gives: clock, entries
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT @now AS now, @skew AS skew; -- append to clock
  SELECT CASE WHEN @of_key IS NOT NULL THEN 0 END;
  -- if 0:
    SELECT name AS partition FROM recloser_partitions INDEXED BY recloser_partitions_revision
      WHERE backlog = @backlog AND revision > 0 AND (@of_partition IS NULL OR name = @of_partition) AND (
      SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = recloser_partitions.name AND key BETWEEN @of_key AND @of_key
      ORDER BY key, place, seq LIMIT 1
      ) IS NOT NULL; -- append to searched
  SELECT CASE WHEN @pending_seq IS NOT NULL THEN 0 END;
  -- if 0:
    SELECT CASE WHEN @of_key IS NOT NULL THEN 0
      WHEN @of_partition <> '' THEN 1 END;
    -- if 0:
      -- for each of searched, with @partition:
        SELECT seq, place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@of_key, @pending_time, @pending_seq)
          AND key <= @of_key AND dead IS NOT DISTINCT FROM 0 AND (@of_cause IS NULL OR cause = @of_cause)
          ORDER BY key, place, seq LIMIT @most - @entries.length; -- append to found_0
      -- empty page
      SELECT seq FROM (SELECT value ->> '$[0]' AS seq, value ->> '$[1]' AS place FROM jsonb_each(@found_0.seq.place)) AS found_0_rows ORDER BY place, seq LIMIT @most - @entries.length; -- append to page
      SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts, place FROM recloser_entries WHERE seq IN (SELECT value AS seq FROM jsonb_each(@page.seq)) ORDER BY place, seq; -- append to entries
    -- if 1:
      SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries INDEXED BY recloser_entries_partition WHERE backlog = @backlog AND partition = @of_partition AND partition <> '' AND dead = 0 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (queued_at, seq) > (@pending_time, @pending_seq)
        ORDER BY queued_at, seq LIMIT @most - @entries.length; -- append to entries
    -- otherwise:
      SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (queued_at, seq) > (@pending_time, @pending_seq)
        ORDER BY queued_at, seq LIMIT @most - @entries.length; -- append to entries
  SELECT CASE WHEN @dead_seq IS NOT NULL THEN 0 END;
  -- if 0:
    SELECT CASE WHEN @of_key IS NOT NULL THEN 0
      WHEN @of_partition <> '' THEN 1
      WHEN @of_cause IS NOT NULL THEN 2 END;
    -- if 0:
      -- for each of searched, with @partition:
        SELECT seq, place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@of_key, @dead_time, @dead_seq)
          AND key <= @of_key AND dead IS NOT DISTINCT FROM 1 AND (@of_cause IS NULL OR cause = @of_cause)
          ORDER BY key, place, seq LIMIT @most - @entries.length; -- append to found_1
      -- empty page
      SELECT seq FROM (SELECT value ->> '$[0]' AS seq, value ->> '$[1]' AS place FROM jsonb_each(@found_1.seq.place)) AS found_1_rows ORDER BY place, seq LIMIT @most - @entries.length; -- append to page
      SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts, place FROM recloser_entries WHERE seq IN (SELECT value AS seq FROM jsonb_each(@page.seq)) ORDER BY place, seq; -- append to entries
    -- if 1:
      SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries INDEXED BY recloser_entries_partition WHERE backlog = @backlog AND partition = @of_partition AND partition <> '' AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (queued_at, seq) > (@dead_time, @dead_seq)
        ORDER BY queued_at, seq LIMIT @most - @entries.length; -- append to entries
    -- if 2:
      SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries INDEXED BY recloser_entries_cause WHERE backlog = @backlog AND cause = @of_cause AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (queued_at, seq) > (@dead_time, @dead_seq)
        ORDER BY queued_at, seq LIMIT @most - @entries.length; -- append to entries
    -- otherwise:
      SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (queued_at, seq) > (@dead_time, @dead_seq)
        ORDER BY queued_at, seq LIMIT @most - @entries.length; -- append to entries

-- ROUTINE listScheduled, which reads
-- takes: name, most, scheduled_for, after_seq, of_key, of_partition, of_cause
-- gives: clock, entries
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT @now AS now, @skew AS skew; -- append to clock
  SELECT CASE WHEN @of_key IS NOT NULL THEN 0
    WHEN @of_partition IS NOT NULL THEN 1 END;
  -- if 0:
    SELECT -seq AS seq, id, key, partition, payload_kind, bytes, 0 AS dead, 0 AS attempts, revision,
      queued_at, queued_at AS first_queued_at, due_at AS scheduled_for FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_key
      WHERE backlog = @backlog AND key IS NOT NULL AND key = @of_key AND (@of_partition IS NULL OR partition = @of_partition) AND @of_cause IS NULL AND (due_at, seq) > (@scheduled_for, @after_seq)
      ORDER BY s.due_at, s.seq LIMIT @most; -- append to entries
  -- if 1:
    SELECT -seq AS seq, id, key, partition, payload_kind, bytes, 0 AS dead, 0 AS attempts, revision,
      queued_at, queued_at AS first_queued_at, due_at AS scheduled_for FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_partition
      WHERE backlog = @backlog AND bytes >= 0 AND partition = @of_partition AND @of_cause IS NULL AND (due_at, seq) > (@scheduled_for, @after_seq)
      ORDER BY s.due_at, s.seq LIMIT @most; -- append to entries
  -- otherwise:
    SELECT -seq AS seq, id, key, partition, payload_kind, bytes, 0 AS dead, 0 AS attempts, revision,
      queued_at, queued_at AS first_queued_at, due_at AS scheduled_for FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_due
      WHERE backlog = @backlog AND revision > 0 AND due_at >= @schedule_from AND @of_cause IS NULL AND (due_at, seq) > (@scheduled_for, @after_seq)
      ORDER BY s.due_at, s.seq LIMIT @most; -- append to entries

-- ROUTINE latestDead, which reads
-- takes: name, most, before_revision, before_seq, of_key, of_partition, of_cause
-- gives: clock, entries
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT @now AS now, @skew AS skew; -- append to clock
  SELECT CASE WHEN @of_key IS NOT NULL THEN 0 END;
  -- if 0:
    SELECT name AS partition FROM recloser_partitions INDEXED BY recloser_partitions_revision
      WHERE backlog = @backlog AND revision > 0 AND (@of_partition IS NULL OR name = @of_partition) AND (
      SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = recloser_partitions.name AND key BETWEEN @of_key AND @of_key
      ORDER BY key, place, seq LIMIT 1
      ) IS NOT NULL; -- append to searched
  SELECT CASE WHEN @of_key IS NOT NULL THEN 0
    WHEN @of_partition <> '' THEN 1
    WHEN @of_cause IS NOT NULL THEN 2 END;
  -- if 0:
    SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM (SELECT * FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition IN (SELECT value AS partition FROM jsonb_each(@searched.partition)) AND key = @of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (revision, seq) < (@before_revision, @before_seq)
      ORDER BY  revision DESC, seq DESC LIMIT @most; -- append to entries
  -- if 1:
    SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM (SELECT * FROM recloser_entries INDEXED BY recloser_entries_partition WHERE backlog = @backlog AND dead = 1 AND partition <> ''
      AND partition BETWEEN @of_partition AND @of_partition ORDER BY partition, queued_at, seq LIMIT 1000000000) AS narrowed WHERE TRUE AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (revision, seq) < (@before_revision, @before_seq)
      ORDER BY  revision DESC, seq DESC LIMIT @most; -- append to entries
  -- if 2:
    SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries INDEXED BY recloser_entries_cause_death WHERE backlog = @backlog AND dead = 1 AND cause BETWEEN @of_cause AND @of_cause AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (revision, seq) < (@before_revision, @before_seq)
      ORDER BY cause DESC, revision DESC, seq DESC LIMIT @most; -- append to entries
  -- otherwise:
    SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries INDEXED BY recloser_entries_death WHERE backlog = @backlog AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (revision, seq) < (@before_revision, @before_seq)
      ORDER BY  revision DESC, seq DESC LIMIT @most; -- append to entries

-- ROUTINE causes, which reads
-- takes: name, up_to, dead_time, dead_seq, of_key, of_partition, of_cause
-- gives: causes, next
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT coalesce(@up_to, @last_revision); -- into @up_to
  SELECT CASE WHEN @of_key IS NOT NULL THEN 0 END;
  -- if 0:
    SELECT name AS partition FROM recloser_partitions INDEXED BY recloser_partitions_revision
      WHERE backlog = @backlog AND revision > 0 AND (@of_partition IS NULL OR name = @of_partition) AND (
      SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = recloser_partitions.name AND key BETWEEN @of_key AND @of_key
      ORDER BY key, place, seq LIMIT 1
      ) IS NOT NULL; -- append to searched
  SELECT CASE WHEN @of_key IS NOT NULL THEN 0
    WHEN @of_partition <> '' THEN 1
    WHEN @of_cause IS NOT NULL THEN 2 END;
  -- if 0:
    SELECT cause, count(*) AS count, max(revision) AS revision
      FROM (SELECT cause, revision FROM (SELECT * FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition IN (SELECT value AS partition FROM jsonb_each(@searched.partition)) AND key = @of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (queued_at, seq) > (@dead_time, @dead_seq) ORDER BY queued_at, seq LIMIT 2500) AS stretch WHERE (@up_to IS NULL OR revision <= @up_to) GROUP BY cause; -- append to causes
    SELECT @up_to AS up_to, queued_at AS dead_time, seq AS dead_seq FROM (SELECT * FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition IN (SELECT value AS partition FROM jsonb_each(@searched.partition)) AND key = @of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (queued_at, seq) > (@dead_time, @dead_seq) ORDER BY queued_at, seq LIMIT 1 OFFSET 2499; -- append to next
  -- if 1:
    SELECT cause, count(*) AS count, max(revision) AS revision
      FROM (SELECT cause, revision FROM recloser_entries INDEXED BY recloser_entries_partition WHERE backlog = @backlog AND partition = @of_partition AND partition <> '' AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (queued_at, seq) > (@dead_time, @dead_seq) ORDER BY queued_at, seq LIMIT 2500) AS stretch WHERE (@up_to IS NULL OR revision <= @up_to) GROUP BY cause; -- append to causes
    SELECT @up_to AS up_to, queued_at AS dead_time, seq AS dead_seq FROM recloser_entries INDEXED BY recloser_entries_partition WHERE backlog = @backlog AND partition = @of_partition AND partition <> '' AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (queued_at, seq) > (@dead_time, @dead_seq) ORDER BY queued_at, seq LIMIT 1 OFFSET 2499; -- append to next
  -- if 2:
    SELECT cause, count(*) AS count, max(revision) AS revision
      FROM (SELECT cause, revision FROM recloser_entries INDEXED BY recloser_entries_cause WHERE backlog = @backlog AND cause = @of_cause AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (queued_at, seq) > (@dead_time, @dead_seq) ORDER BY queued_at, seq LIMIT 2500) AS stretch WHERE (@up_to IS NULL OR revision <= @up_to) GROUP BY cause; -- append to causes
    SELECT @up_to AS up_to, queued_at AS dead_time, seq AS dead_seq FROM recloser_entries INDEXED BY recloser_entries_cause WHERE backlog = @backlog AND cause = @of_cause AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (queued_at, seq) > (@dead_time, @dead_seq) ORDER BY queued_at, seq LIMIT 1 OFFSET 2499; -- append to next
  -- otherwise:
    SELECT cause, count(*) AS count, max(revision) AS revision
      FROM (SELECT cause, revision FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (queued_at, seq) > (@dead_time, @dead_seq) ORDER BY queued_at, seq LIMIT 2500) AS stretch WHERE (@up_to IS NULL OR revision <= @up_to) GROUP BY cause; -- append to causes
    SELECT @up_to AS up_to, queued_at AS dead_time, seq AS dead_seq FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (queued_at, seq) > (@dead_time, @dead_seq) ORDER BY queued_at, seq LIMIT 1 OFFSET 2499; -- append to next

-- ROUTINE partitions, which reads
-- takes: name, most, only_paused
-- gives: clock, partitions
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT @now AS now, @skew AS skew; -- append to clock
  SELECT name, sum(pending) AS pending, sum(dead) AS dead, sum(scheduled) AS scheduled, max(paused) AS paused,
    min(oldest) AS oldest FROM (
    SELECT name, pending, dead, 0 AS scheduled, 0 AS paused,
    CASE WHEN pending > 0 THEN CASE WHEN recloser_partitions.name = '' THEN (
    SELECT queued_at FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from AND partition = '' AND TRUE
    ORDER BY queued_at, seq LIMIT 1
    ) ELSE (
    SELECT queued_at FROM recloser_entries INDEXED BY recloser_entries_partition WHERE backlog = @backlog AND dead = 0 AND partition <> ''
    AND partition BETWEEN recloser_partitions.name AND recloser_partitions.name AND TRUE ORDER BY partition, queued_at, seq LIMIT 1
    ) END END AS oldest,
    0 AS held_up
    FROM recloser_partitions INDEXED BY recloser_partitions_revision
    WHERE backlog = @backlog AND revision > 0 AND pending + dead > 0 AND name <> ''
    UNION ALL SELECT partition, 0, 0, scheduled, 0, NULL, 0 FROM recloser_scheduled_counts
    WHERE backlog = @backlog AND partition <> '' AND TRUE
    UNION ALL SELECT partition, 0, 0, 0, 1, NULL, 0 FROM recloser_pauses INDEXED BY recloser_pauses_revision WHERE backlog = @backlog AND revision > 0 AND paused = 1
    ) AS parts GROUP BY name HAVING max(paused) >= @only_paused AND name <> '' ORDER BY oldest NULLS LAST, dead DESC, paused DESC, name LIMIT @most; -- append to partitions

-- ROUTINE standings, which reads
-- takes: name, most, grace, only_paused, only_stalled
-- gives: clock, ranked, details
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT @now AS now, @skew AS skew, @is_paused AS is_paused; -- append to clock
  SELECT name AS partition, sum(pending) AS pending, sum(dead) AS dead, sum(scheduled) AS scheduled, max(paused) AS paused,
    min(oldest) AS oldest,
    CASE WHEN sum(pending) > 0 AND max(held_up) + max(paused) + @is_paused > 0 THEN 1 ELSE 0 END AS held_up
    FROM (
    SELECT name, pending, dead, 0 AS scheduled, 0 AS paused,
    CASE WHEN pending > 0 THEN CASE WHEN recloser_partitions.name = '' THEN (
    SELECT queued_at FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from AND partition = '' AND TRUE
    ORDER BY queued_at, seq LIMIT 1
    ) ELSE (
    SELECT queued_at FROM recloser_entries INDEXED BY recloser_entries_partition WHERE backlog = @backlog AND dead = 0 AND partition <> ''
    AND partition BETWEEN recloser_partitions.name AND recloser_partitions.name AND TRUE ORDER BY partition, queued_at, seq LIMIT 1
    ) END END AS oldest,
    CASE WHEN pending > 0 THEN coalesce(CASE WHEN recloser_partitions.name = '' THEN (
    SELECT 1 FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from AND partition = '' AND (attempts > 0 OR coalesce(claimed_until, 0) <= @now AND queued_at <= @now - @grace)
    ORDER BY queued_at, seq LIMIT 1
    ) ELSE (
    SELECT 1 FROM recloser_entries INDEXED BY recloser_entries_partition WHERE backlog = @backlog AND dead = 0 AND partition <> ''
    AND partition BETWEEN recloser_partitions.name AND recloser_partitions.name AND (attempts > 0 OR coalesce(claimed_until, 0) <= @now AND queued_at <= @now - @grace) ORDER BY partition, queued_at, seq LIMIT 1
    ) END, 0) ELSE 0 END AS held_up
    FROM recloser_partitions INDEXED BY recloser_partitions_revision
    WHERE backlog = @backlog AND revision > 0 AND pending + dead > 0 AND (name <> '' OR @only_stalled = 1)
    AND (@only_stalled = 0 OR pending > 0 AND (name = '' OR dead > 0 OR gap IS NOT NULL OR (@pause_revision > 0 AND coalesce(
    (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = @backlog), 0) = 1)))
    UNION ALL SELECT partition, 0, 0, scheduled, 0, NULL, 0 FROM recloser_scheduled_counts
    WHERE backlog = @backlog AND partition <> '' AND @only_stalled = 0
    UNION ALL SELECT partition, 0, 0, 0, 1, NULL, 0 FROM recloser_pauses INDEXED BY recloser_pauses_revision WHERE backlog = @backlog AND revision > 0 AND paused = 1
    ) AS parts GROUP BY name HAVING max(paused) >= @only_paused
    AND max(held_up) + max(paused) + @is_paused + sum(dead) + sum(scheduled) > 0
    ORDER BY CASE WHEN max(paused) = 0 AND max(held_up) + @is_paused > 0 THEN sum(pending) ELSE 0 END DESC,
    oldest NULLS LAST, dead DESC, paused DESC, name LIMIT @most; -- append to ranked
  -- for each of ranked, with @partition:
    SELECT CASE WHEN @partition = '' THEN (
      SELECT seq FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from AND partition = '' AND TRUE
      ORDER BY queued_at, seq LIMIT 1
      ) ELSE (
      SELECT seq FROM recloser_entries INDEXED BY recloser_entries_partition WHERE backlog = @backlog AND dead = 0 AND partition <> ''
      AND partition BETWEEN @partition AND @partition AND TRUE ORDER BY partition, queued_at, seq LIMIT 1
      ) END; -- into @seq
    SELECT key, blocked, cause FROM recloser_entries WHERE seq = @seq; -- into @key, @blocked, @cause
    SELECT CASE WHEN @blocked = 1 THEN 0 END;
    -- if 0:
      SELECT dead, cause FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key, place, seq LIMIT 1; -- into @blocked, @cause
    SELECT name AS partition, gap, gap_at, added_at, due_from, @blocked AS is_behind_dead, @cause AS cause
      FROM recloser_partitions WHERE name = @partition AND backlog = @backlog; -- append to details

-- ROUTINE waiting, which reads
-- takes: name, grace
-- gives: counts
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT count(*) FILTER (WHERE attempts = 0 AND claimed_until > @now),
    count(*) FILTER (WHERE (attempts > 0 OR coalesce(claimed_until, 0) <= @now AND queued_at <= @now - @grace))
    FROM (
    SELECT attempts, claimed_until, queued_at FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from
    ORDER BY queued_at, seq LIMIT 1000
    ) AS oldest; -- into @under_way, @held_up
  SELECT CASE WHEN @held_up > 0 THEN @total_entries - @total_dead - @under_way ELSE 0 END AS waiting; -- append to counts

-- ROUTINE retry, which writes
-- takes: name, of_id, most, up_to, of_key, of_partition, of_cause
-- gives: selected, waits
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @has_inbox = 1 AND @of_id IS NOT NULL THEN 0 END;
  -- if 0:
    SELECT CASE WHEN (SELECT 1 FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
      UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox WHERE id = @of_id AND backlog IS NOT DISTINCT FROM @name ORDER BY id, ticket LIMIT 1) = 1 THEN 0 END;
    -- if 0:
      SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
        pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
        scheduled, schedule_from, is_paused, pause_revision
        FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
      SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
      SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
      SELECT CASE WHEN @backlog IS NULL THEN 0 END;
      -- if 0:
        INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
          VALUES (@name, 0, 0, 0, 0, @now, 0);
        SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
          pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
          scheduled, schedule_from, is_paused, pause_revision
          FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
        SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
        SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
      SELECT CASE WHEN @max_entries IS NULL OR @max_bytes IS NULL OR @dead_holds_key IS NULL THEN 0 END;
      -- if 0:
        SELECT coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes), coalesce(@dead_holds_key, dead_holds_key)
          FROM recloser_backlogs WHERE name = @name; -- into @max_entries, @max_bytes, @dead_holds_key
      SELECT CASE WHEN @has_inbox = 1 THEN 0 END;
      -- if 0:
        SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at, defer_for FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
          UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox
          WHERE backlog = @name ORDER BY ticket LIMIT 2000) AS listed)
          AS summed WHERE bytes_before < 16777216; -- append to incoming
        -- if incoming has rows:
          -- for each of incoming, with @ticket, @id, @key, @partition, @format, @payload_kind, @bytes, @queued_at, @defer_for:
            SELECT least(@queued_at + @skew, @now); -- into @queued_at
            SELECT least(@pending_from, @queued_at), greatest(@inbox_from, @ticket); -- into @pending_from, @inbox_from
            SELECT seq FROM recloser_entries INDEXED BY recloser_entries_id WHERE backlog = @backlog AND id = @id
              UNION ALL SELECT -seq FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_id
              WHERE backlog = @backlog AND TRUE AND id = @id AND @total_scheduled > 0 LIMIT 1; -- into @seq
            SELECT CASE WHEN @seq IS NULL THEN 0
              WHEN (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = @seq AND key IS NOT DISTINCT FROM @key)
              OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -@seq AND key IS NOT DISTINCT FROM @key))
              AND (SELECT recloser_is_same_payload(format, body, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket))) FROM recloser_payloads WHERE seq = @seq) THEN 1 END;
            -- if 0:
              SELECT CASE WHEN @defer_for IS NOT NULL OR @key IS NOT NULL AND @schedule_from <= @queued_at
                AND (SELECT due_at FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_key
                WHERE backlog = @backlog AND key IS NOT NULL AND key = @key ORDER BY s.due_at, s.seq LIMIT 1) <= @queued_at THEN 0 END;
              -- if 0:
                SELECT @queued_at + coalesce(@defer_for, 0); -- into @due_at
                INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
                  VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @queued_at, @due_at, @revision); -- into @seq
                INSERT INTO recloser_payloads VALUES (-@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
                SELECT @total_scheduled + 1, @total_bytes + @bytes, least(@schedule_from, @due_at); -- into @total_scheduled, @total_bytes, @schedule_from
                SELECT @partition AS partition, 1 AS scheduled; -- append to schedule_changes
              -- otherwise:
                SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
                -- if 0:
                  SELECT CASE WHEN @partition <> '' THEN 0 END;
                  -- if 0:
                    SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
                    SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
                    -- if 0:
                      SELECT ''; -- into @partition
                  SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
                  SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
                -- otherwise:
                  SELECT 0; -- into @blocked
                INSERT INTO recloser_entries
                  (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
                  VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
                  CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
                  CASE WHEN FALSE THEN @owner END, CASE WHEN FALSE THEN @now + @claim_for END); -- into @seq
                INSERT INTO recloser_payloads VALUES (@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
                SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
                SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
            -- if 1:
              UPDATE recloser_entries SET repeated = TRUE WHERE seq = @seq AND claimed_until IS NOT NULL;
            -- otherwise:
              SELECT 'ENTRY_CONFLICT: another transaction stored a different entry with the id ' || @id, substr(@id, 1, 480) || '~' || CAST(@revision AS text) || CAST(@ticket AS text); -- into @error, @id
              SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
              -- if 0:
                SELECT CASE WHEN @partition <> '' THEN 0 END;
                -- if 0:
                  SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
                  SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
                  -- if 0:
                    SELECT ''; -- into @partition
                SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
                SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
              -- otherwise:
                SELECT 0; -- into @blocked
              INSERT INTO recloser_entries
                (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
                VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
                CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
                CASE WHEN FALSE THEN @owner END, CASE WHEN FALSE THEN @now + @claim_for END); -- into @seq
              INSERT INTO recloser_payloads VALUES (@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
              SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
              SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
              UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = @error WHERE seq = @seq;
              UPDATE recloser_entries SET dead = 1, revision = @revision WHERE seq = @seq RETURNING key, partition, place, blocked; -- into @key, @partition, @place, @blocked
              SELECT @partition AS partition, -1 AS pending, 1 AS dead; -- append to changes
              SELECT CASE WHEN @dead_holds_key = 0 AND @key IS NOT NULL THEN 0 END;
              -- if 0:
                UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = @seq;
                SELECT CASE WHEN @blocked = 0 THEN 0 END;
                -- if 0:
                  UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
                    ORDER BY key, place, seq LIMIT 1)
                    RETURNING partition, due_at AS due; -- append to changes
              SELECT seq, id, key, partition, payload_kind, bytes,
                coalesce(first_queued_at, queued_at) AS first_queued_at,
                attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = @seq; -- append to conflicting
          DELETE FROM recloser_inbox WHERE backlog = @name AND ticket IN (SELECT value AS ticket FROM jsonb_each(@incoming.ticket));
          SELECT CASE WHEN EXISTS (SELECT 1 FROM (SELECT value AS defer_for FROM jsonb_each(@incoming.defer_for)) AS incoming_rows WHERE defer_for IS NOT NULL) THEN 0 END;
          -- if 0:
            DELETE FROM recloser_delayed_inbox WHERE backlog = @name AND ticket IN (SELECT value AS ticket FROM jsonb_each(@incoming.ticket));
          SELECT CASE WHEN @incoming.length = 2000 OR (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@incoming.bytes)) AS incoming_rows) >= 16777216 THEN 0 END;
          -- if 0:
            SELECT 1; -- into @is_behind
  SELECT CASE WHEN @of_key IS NOT NULL THEN 0 END;
  -- if 0:
    SELECT name AS partition FROM recloser_partitions INDEXED BY recloser_partitions_revision
      WHERE backlog = @backlog AND revision > 0 AND (@of_partition IS NULL OR name = @of_partition) AND (
      SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = recloser_partitions.name AND key BETWEEN @of_key AND @of_key
      ORDER BY key, place, seq LIMIT 1
      ) IS NOT NULL; -- append to searched
  SELECT CASE WHEN @of_id IS NOT NULL THEN 0
    WHEN @of_key IS NOT NULL THEN 1
    WHEN @of_partition <> '' THEN 2
    WHEN @of_cause IS NOT NULL THEN 3 END;
  -- if 0:
    SELECT seq, partition, dead FROM recloser_entries INDEXED BY recloser_entries_id WHERE backlog = @backlog AND id = @of_id AND coalesce(claimed_until, 0) <= @now AND (@up_to IS NULL OR revision <= @up_to); -- append to selected
    SELECT -seq AS seq FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_id
      WHERE backlog = @backlog AND TRUE AND id = @of_id AND @paused_until IS NULL AND (@up_to IS NULL OR revision <= @up_to); -- append to selected
  -- if 1:
    SELECT seq, partition, dead FROM (SELECT * FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition IN (SELECT value AS partition FROM jsonb_each(@searched.partition)) AND key = @of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (@up_to IS NULL OR revision <= @up_to) ORDER BY queued_at, seq LIMIT @most; -- append to selected
  -- if 2:
    SELECT seq, partition, dead FROM recloser_entries INDEXED BY recloser_entries_partition WHERE backlog = @backlog AND partition = @of_partition AND partition <> '' AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (@up_to IS NULL OR revision <= @up_to) ORDER BY queued_at, seq LIMIT @most; -- append to selected
  -- if 3:
    SELECT seq, partition, dead FROM recloser_entries INDEXED BY recloser_entries_cause WHERE backlog = @backlog AND cause = @of_cause AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (@up_to IS NULL OR revision <= @up_to) ORDER BY queued_at, seq LIMIT @most; -- append to selected
  -- otherwise:
    SELECT seq, partition, dead FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (@up_to IS NULL OR revision <= @up_to) ORDER BY queued_at, seq LIMIT @most; -- append to selected
  SELECT CASE WHEN @is_behind = 1 AND @selected.length = 0 THEN 0 END;
  -- if 0:
    SELECT 'inbox' AS reason; -- append to waits
  UPDATE recloser_entries
    SET dead = 0, first_queued_at = coalesce(first_queued_at, queued_at), queued_at = @now, due_at = @now,
    earlier_attempts = earlier_attempts + attempts,
    attempts = 0, streak = 0, strikes = 0, failed_at = NULL, first_strike_at = NULL, kind = NULL,
    owner = NULL, claimed_until = NULL, revision = @revision
    WHERE seq IN (SELECT value AS seq FROM jsonb_each(@selected.seq));
  SELECT partition, dead AS pending, -dead AS dead, @now AS due FROM (SELECT value ->> '$[0]' AS seq, value ->> '$[1]' AS partition, value ->> '$[2]' AS dead FROM jsonb_each(@selected.seq.partition.dead)) AS selected_rows WHERE seq > 0; -- append to changes
  SELECT CASE WHEN @of_id IS NOT NULL THEN 0 END;
  -- if 0:
    -- for each of selected, with @seq:
      SELECT CASE WHEN @seq < 0 THEN 0 END;
      -- if 0:
        UPDATE recloser_scheduled SET due_at = least(due_at, @now), revision = @revision WHERE seq = -@seq
          RETURNING partition, 0 AS scheduled; -- append to schedule_changes
        SELECT least(@schedule_from, @now); -- into @schedule_from
  UPDATE recloser_partitions SET gap = NULL WHERE name IN (SELECT value AS partition FROM jsonb_each(@selected.partition)) AND backlog = @backlog;
  -- if changes has rows:
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT @backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), @revision,
      CASE WHEN max(pending) > 0 THEN @now END
      FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS pending, value ->> '$[2]' AS dead, value ->> '$[3]' AS due FROM jsonb_each(@changes.partition.pending.dead.due)) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    SELECT @total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT value AS dead FROM jsonb_each(@changes.dead)) AS changes_rows), @revision; -- into @total_dead, @last_revision
  -- if schedule_changes has rows:
    INSERT INTO recloser_scheduled_counts
      SELECT @backlog, partition, sum(scheduled) FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS scheduled FROM jsonb_each(@schedule_changes.partition.scheduled)) AS schedule_changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled;
    DELETE FROM recloser_scheduled_counts
      WHERE backlog = @backlog AND partition IN (SELECT value AS partition FROM jsonb_each(@schedule_changes.partition)) AND scheduled = 0;
    SELECT due_at FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_due
      WHERE backlog = @backlog AND revision > 0 AND due_at >= @schedule_from ORDER BY s.due_at, s.seq LIMIT 1; -- into @schedule_from
    SELECT @revision; -- into @last_revision
  SELECT CASE WHEN @last_revision = @revision THEN 0 END;
  -- if 0:
    UPDATE recloser_partitions INDEXED BY recloser_partitions_revision 
      SET due_from = CASE WHEN NOT (@pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = @backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = @backlog AND revision > 0 AND revision = @revision;
    SELECT name FROM recloser_partitions INDEXED BY recloser_partitions_empty
      WHERE backlog = @backlog AND pending = 0 AND dead = 0 AND revision < (@now - 60000) * 1000
      ORDER BY revision LIMIT 1000; -- append to emptied
    -- if emptied has rows:
      DELETE FROM recloser_partitions WHERE name IN (SELECT value AS name FROM jsonb_each(@emptied.name)) AND backlog = @backlog;
  SELECT queued_at FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from ORDER BY queued_at, seq LIMIT 1; -- into @oldest
  SELECT due_from FROM recloser_partitions INDEXED BY recloser_partitions_due
    WHERE backlog = @backlog AND due_from IS NOT NULL AND @is_paused = 0 ORDER BY due_from LIMIT 1; -- into @first_due
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (@now, coalesce(@oldest, @now), @total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes))
    WHERE name = @name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (@total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes));

-- ROUTINE drop, which writes
-- takes: name, of_id, most, up_to, of_key, of_partition, of_cause
-- gives: selected, waits
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @has_inbox = 1 AND @of_id IS NOT NULL THEN 0 END;
  -- if 0:
    SELECT CASE WHEN (SELECT 1 FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
      UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox WHERE id = @of_id AND backlog IS NOT DISTINCT FROM @name ORDER BY id, ticket LIMIT 1) = 1 THEN 0 END;
    -- if 0:
      SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
        pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
        scheduled, schedule_from, is_paused, pause_revision
        FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
      SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
      SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
      SELECT CASE WHEN @backlog IS NULL THEN 0 END;
      -- if 0:
        INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
          VALUES (@name, 0, 0, 0, 0, @now, 0);
        SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
          pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
          scheduled, schedule_from, is_paused, pause_revision
          FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
        SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
        SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
      SELECT CASE WHEN @max_entries IS NULL OR @max_bytes IS NULL OR @dead_holds_key IS NULL THEN 0 END;
      -- if 0:
        SELECT coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes), coalesce(@dead_holds_key, dead_holds_key)
          FROM recloser_backlogs WHERE name = @name; -- into @max_entries, @max_bytes, @dead_holds_key
      SELECT CASE WHEN @has_inbox = 1 THEN 0 END;
      -- if 0:
        SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at, defer_for FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
          UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox
          WHERE backlog = @name ORDER BY ticket LIMIT 2000) AS listed)
          AS summed WHERE bytes_before < 16777216; -- append to incoming
        -- if incoming has rows:
          -- for each of incoming, with @ticket, @id, @key, @partition, @format, @payload_kind, @bytes, @queued_at, @defer_for:
            SELECT least(@queued_at + @skew, @now); -- into @queued_at
            SELECT least(@pending_from, @queued_at), greatest(@inbox_from, @ticket); -- into @pending_from, @inbox_from
            SELECT seq FROM recloser_entries INDEXED BY recloser_entries_id WHERE backlog = @backlog AND id = @id
              UNION ALL SELECT -seq FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_id
              WHERE backlog = @backlog AND TRUE AND id = @id AND @total_scheduled > 0 LIMIT 1; -- into @seq
            SELECT CASE WHEN @seq IS NULL THEN 0
              WHEN (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = @seq AND key IS NOT DISTINCT FROM @key)
              OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -@seq AND key IS NOT DISTINCT FROM @key))
              AND (SELECT recloser_is_same_payload(format, body, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket))) FROM recloser_payloads WHERE seq = @seq) THEN 1 END;
            -- if 0:
              SELECT CASE WHEN @defer_for IS NOT NULL OR @key IS NOT NULL AND @schedule_from <= @queued_at
                AND (SELECT due_at FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_key
                WHERE backlog = @backlog AND key IS NOT NULL AND key = @key ORDER BY s.due_at, s.seq LIMIT 1) <= @queued_at THEN 0 END;
              -- if 0:
                SELECT @queued_at + coalesce(@defer_for, 0); -- into @due_at
                INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
                  VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @queued_at, @due_at, @revision); -- into @seq
                INSERT INTO recloser_payloads VALUES (-@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
                SELECT @total_scheduled + 1, @total_bytes + @bytes, least(@schedule_from, @due_at); -- into @total_scheduled, @total_bytes, @schedule_from
                SELECT @partition AS partition, 1 AS scheduled; -- append to schedule_changes
              -- otherwise:
                SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
                -- if 0:
                  SELECT CASE WHEN @partition <> '' THEN 0 END;
                  -- if 0:
                    SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
                    SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
                    -- if 0:
                      SELECT ''; -- into @partition
                  SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
                  SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
                -- otherwise:
                  SELECT 0; -- into @blocked
                INSERT INTO recloser_entries
                  (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
                  VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
                  CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
                  CASE WHEN FALSE THEN @owner END, CASE WHEN FALSE THEN @now + @claim_for END); -- into @seq
                INSERT INTO recloser_payloads VALUES (@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
                SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
                SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
            -- if 1:
              UPDATE recloser_entries SET repeated = TRUE WHERE seq = @seq AND claimed_until IS NOT NULL;
            -- otherwise:
              SELECT 'ENTRY_CONFLICT: another transaction stored a different entry with the id ' || @id, substr(@id, 1, 480) || '~' || CAST(@revision AS text) || CAST(@ticket AS text); -- into @error, @id
              SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
              -- if 0:
                SELECT CASE WHEN @partition <> '' THEN 0 END;
                -- if 0:
                  SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
                  SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
                  -- if 0:
                    SELECT ''; -- into @partition
                SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
                SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
              -- otherwise:
                SELECT 0; -- into @blocked
              INSERT INTO recloser_entries
                (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
                VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
                CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
                CASE WHEN FALSE THEN @owner END, CASE WHEN FALSE THEN @now + @claim_for END); -- into @seq
              INSERT INTO recloser_payloads VALUES (@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
              SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
              SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
              UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = @error WHERE seq = @seq;
              UPDATE recloser_entries SET dead = 1, revision = @revision WHERE seq = @seq RETURNING key, partition, place, blocked; -- into @key, @partition, @place, @blocked
              SELECT @partition AS partition, -1 AS pending, 1 AS dead; -- append to changes
              SELECT CASE WHEN @dead_holds_key = 0 AND @key IS NOT NULL THEN 0 END;
              -- if 0:
                UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = @seq;
                SELECT CASE WHEN @blocked = 0 THEN 0 END;
                -- if 0:
                  UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
                    ORDER BY key, place, seq LIMIT 1)
                    RETURNING partition, due_at AS due; -- append to changes
              SELECT seq, id, key, partition, payload_kind, bytes,
                coalesce(first_queued_at, queued_at) AS first_queued_at,
                attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = @seq; -- append to conflicting
          DELETE FROM recloser_inbox WHERE backlog = @name AND ticket IN (SELECT value AS ticket FROM jsonb_each(@incoming.ticket));
          SELECT CASE WHEN EXISTS (SELECT 1 FROM (SELECT value AS defer_for FROM jsonb_each(@incoming.defer_for)) AS incoming_rows WHERE defer_for IS NOT NULL) THEN 0 END;
          -- if 0:
            DELETE FROM recloser_delayed_inbox WHERE backlog = @name AND ticket IN (SELECT value AS ticket FROM jsonb_each(@incoming.ticket));
          SELECT CASE WHEN @incoming.length = 2000 OR (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@incoming.bytes)) AS incoming_rows) >= 16777216 THEN 0 END;
          -- if 0:
            SELECT 1; -- into @is_behind
  SELECT CASE WHEN @of_key IS NOT NULL THEN 0 END;
  -- if 0:
    SELECT name AS partition FROM recloser_partitions INDEXED BY recloser_partitions_revision
      WHERE backlog = @backlog AND revision > 0 AND (@of_partition IS NULL OR name = @of_partition) AND (
      SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = recloser_partitions.name AND key BETWEEN @of_key AND @of_key
      ORDER BY key, place, seq LIMIT 1
      ) IS NOT NULL; -- append to searched
  SELECT CASE WHEN @of_id IS NOT NULL THEN 0
    WHEN @of_key IS NOT NULL THEN 1
    WHEN @of_partition <> '' THEN 2
    WHEN @of_cause IS NOT NULL THEN 3 END;
  -- if 0:
    SELECT seq, partition, dead FROM recloser_entries INDEXED BY recloser_entries_id WHERE backlog = @backlog AND id = @of_id AND coalesce(claimed_until, 0) <= @now AND (@up_to IS NULL OR revision <= @up_to); -- append to selected
    SELECT -seq AS seq FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_id
      WHERE backlog = @backlog AND TRUE AND id = @of_id AND @paused_until IS NULL AND (@up_to IS NULL OR revision <= @up_to); -- append to selected
  -- if 1:
    SELECT seq, partition, dead FROM (SELECT * FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition IN (SELECT value AS partition FROM jsonb_each(@searched.partition)) AND key = @of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (@up_to IS NULL OR revision <= @up_to) ORDER BY queued_at, seq LIMIT @most; -- append to selected
  -- if 2:
    SELECT seq, partition, dead FROM recloser_entries INDEXED BY recloser_entries_partition WHERE backlog = @backlog AND partition = @of_partition AND partition <> '' AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (@up_to IS NULL OR revision <= @up_to) ORDER BY queued_at, seq LIMIT @most; -- append to selected
  -- if 3:
    SELECT seq, partition, dead FROM recloser_entries INDEXED BY recloser_entries_cause WHERE backlog = @backlog AND cause = @of_cause AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (@up_to IS NULL OR revision <= @up_to) ORDER BY queued_at, seq LIMIT @most; -- append to selected
  -- otherwise:
    SELECT seq, partition, dead FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 1 AND (@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause) AND (@up_to IS NULL OR revision <= @up_to) ORDER BY queued_at, seq LIMIT @most; -- append to selected
  SELECT CASE WHEN @is_behind = 1 AND @selected.length = 0 THEN 0 END;
  -- if 0:
    SELECT 'inbox' AS reason; -- append to waits
  -- empty removed
  DELETE FROM recloser_entries WHERE seq IN (SELECT value AS seq FROM jsonb_each(@selected.seq)) RETURNING seq, key, partition, place, blocked, dead, bytes; -- append to removed
  -- if removed has rows:
    DELETE FROM recloser_payloads WHERE seq IN (SELECT value AS seq FROM jsonb_each(@removed.seq));
    SELECT partition, sum(dead) - count(*) AS pending, -sum(dead) AS dead
      FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS dead FROM jsonb_each(@removed.partition.dead)) AS removed_rows GROUP BY partition; -- append to changes
    SELECT @total_entries - @removed.length, @total_bytes - (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@removed.bytes)) AS removed_rows); -- into @total_entries, @total_bytes
    -- for each of removed, with @seq, @key, @partition, @place, @blocked:
      SELECT CASE WHEN @key IS NOT NULL AND @blocked = 0 THEN 0 END;
      -- if 0:
        UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
          ORDER BY key, place, seq LIMIT 1)
          RETURNING partition, due_at AS due; -- append to changes
  -- empty unscheduled
  SELECT -seq AS seq FROM (SELECT value AS seq FROM jsonb_each(@selected.seq)) AS selected_rows WHERE seq < 0; -- append to unscheduled
  -- if unscheduled has rows:
    -- empty removed
    DELETE FROM recloser_scheduled WHERE seq IN (SELECT value AS seq FROM jsonb_each(@unscheduled.seq)) RETURNING -seq AS seq, partition, bytes; -- append to removed
    SELECT partition, -count(*) AS scheduled FROM (SELECT value AS partition FROM jsonb_each(@removed.partition)) AS removed_rows GROUP BY partition; -- append to schedule_changes
    SELECT @total_scheduled - @removed.length, @total_bytes - (SELECT coalesce(sum(bytes), 0) FROM (SELECT value AS bytes FROM jsonb_each(@removed.bytes)) AS removed_rows); -- into @total_scheduled, @total_bytes
    DELETE FROM recloser_payloads WHERE seq IN (SELECT value AS seq FROM jsonb_each(@removed.seq));
  -- if changes has rows:
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT @backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), @revision,
      CASE WHEN max(pending) > 0 THEN @now END
      FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS pending, value ->> '$[2]' AS dead, value ->> '$[3]' AS due FROM jsonb_each(@changes.partition.pending.dead.due)) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    SELECT @total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT value AS dead FROM jsonb_each(@changes.dead)) AS changes_rows), @revision; -- into @total_dead, @last_revision
  -- if schedule_changes has rows:
    INSERT INTO recloser_scheduled_counts
      SELECT @backlog, partition, sum(scheduled) FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS scheduled FROM jsonb_each(@schedule_changes.partition.scheduled)) AS schedule_changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled;
    DELETE FROM recloser_scheduled_counts
      WHERE backlog = @backlog AND partition IN (SELECT value AS partition FROM jsonb_each(@schedule_changes.partition)) AND scheduled = 0;
    SELECT due_at FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_due
      WHERE backlog = @backlog AND revision > 0 AND due_at >= @schedule_from ORDER BY s.due_at, s.seq LIMIT 1; -- into @schedule_from
    SELECT @revision; -- into @last_revision
  SELECT CASE WHEN @last_revision = @revision THEN 0 END;
  -- if 0:
    UPDATE recloser_partitions INDEXED BY recloser_partitions_revision 
      SET due_from = CASE WHEN NOT (@pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = @backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = @backlog AND revision > 0 AND revision = @revision;
    SELECT name FROM recloser_partitions INDEXED BY recloser_partitions_empty
      WHERE backlog = @backlog AND pending = 0 AND dead = 0 AND revision < (@now - 60000) * 1000
      ORDER BY revision LIMIT 1000; -- append to emptied
    -- if emptied has rows:
      DELETE FROM recloser_partitions WHERE name IN (SELECT value AS name FROM jsonb_each(@emptied.name)) AND backlog = @backlog;
  SELECT queued_at FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from ORDER BY queued_at, seq LIMIT 1; -- into @oldest
  SELECT due_from FROM recloser_partitions INDEXED BY recloser_partitions_due
    WHERE backlog = @backlog AND due_from IS NOT NULL AND @is_paused = 0 ORDER BY due_from LIMIT 1; -- into @first_due
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (@now, coalesce(@oldest, @now), @total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes))
    WHERE name = @name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (@total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes));

-- ROUTINE backlogs, which reads
-- takes: nothing
-- gives: backlogs
  SELECT name, pending, dead, scheduled, is_paused, (
    SELECT count(*) FROM recloser_pauses WHERE backlog = recloser_backlogs.id AND paused = 1 AND revision > 0
    ) AS paused FROM recloser_backlogs; -- append to counts
  SELECT CASE WHEN @has_inbox = 1 THEN 0 END;
  -- if 0:
    SELECT backlog AS name, count(*) - count(defer_for) AS pending, 0 AS dead, count(defer_for) AS scheduled,
      0 AS is_paused, 0 AS paused FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
      UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox GROUP BY backlog; -- append to counts
  SELECT name, sum(pending) AS pending, sum(dead) AS dead, sum(scheduled) AS scheduled, max(is_paused) AS is_paused,
    max(paused) AS paused
    FROM (SELECT value ->> '$[0]' AS name, value ->> '$[1]' AS pending, value ->> '$[2]' AS dead, value ->> '$[3]' AS scheduled, value ->> '$[4]' AS is_paused, value ->> '$[5]' AS paused FROM jsonb_each(@counts.name.pending.dead.scheduled.is_paused.paused)) AS counts_rows
    WHERE pending + dead + scheduled + is_paused + paused > 0 GROUP BY name; -- append to backlogs

-- ROUTINE poll, which reads
-- takes: nothing
-- gives: backlogs, filled
  SELECT name, revision, CASE WHEN least(prune_at, schedule_from) <= @time + skew THEN 1 ELSE has_work END AS has_work
    FROM recloser_backlogs; -- append to backlogs
  SELECT CASE WHEN @has_inbox = 1 THEN 0 END;
  -- if 0:
    WITH RECURSIVE filled (name) AS (
      SELECT min(backlog) FROM recloser_inbox
      UNION ALL
      SELECT (SELECT min(backlog) FROM recloser_inbox WHERE backlog > name) FROM filled WHERE name IS NOT NULL
      ) SELECT name FROM filled WHERE name IS NOT NULL; -- append to filled
    WITH RECURSIVE filled (name) AS (
      SELECT min(backlog) FROM recloser_delayed_inbox
      UNION ALL
      SELECT (SELECT min(backlog) FROM recloser_delayed_inbox WHERE backlog > name) FROM filled WHERE name IS NOT NULL
      ) SELECT name FROM filled WHERE name IS NOT NULL; -- append to filled

-- ROUTINE erase, which writes
-- takes: name, of_key, of_partition, key_digest, after_number
-- gives: counts
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @backlog IS NULL THEN 0 END;
  -- if 0:
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (@name, 0, 0, 0, 0, @now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
    SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
    SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @max_entries IS NULL OR @max_bytes IS NULL OR @dead_holds_key IS NULL THEN 0 END;
  -- if 0:
    SELECT coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes), coalesce(@dead_holds_key, dead_holds_key)
      FROM recloser_backlogs WHERE name = @name; -- into @max_entries, @max_bytes, @dead_holds_key
  SELECT CASE WHEN @has_inbox = 1 THEN 0 END;
  -- if 0:
    SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at, defer_for FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
      UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox
      WHERE backlog = @name ORDER BY ticket LIMIT 2000) AS listed)
      AS summed WHERE bytes_before < 16777216; -- append to incoming
    -- if incoming has rows:
      -- for each of incoming, with @ticket, @id, @key, @partition, @format, @payload_kind, @bytes, @queued_at, @defer_for:
        SELECT least(@queued_at + @skew, @now); -- into @queued_at
        SELECT least(@pending_from, @queued_at), greatest(@inbox_from, @ticket); -- into @pending_from, @inbox_from
        SELECT seq FROM recloser_entries INDEXED BY recloser_entries_id WHERE backlog = @backlog AND id = @id
          UNION ALL SELECT -seq FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_id
          WHERE backlog = @backlog AND TRUE AND id = @id AND @total_scheduled > 0 LIMIT 1; -- into @seq
        SELECT CASE WHEN @seq IS NULL THEN 0
          WHEN (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = @seq AND key IS NOT DISTINCT FROM @key)
          OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -@seq AND key IS NOT DISTINCT FROM @key))
          AND (SELECT recloser_is_same_payload(format, body, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket))) FROM recloser_payloads WHERE seq = @seq) THEN 1 END;
        -- if 0:
          SELECT CASE WHEN @defer_for IS NOT NULL OR @key IS NOT NULL AND @schedule_from <= @queued_at
            AND (SELECT due_at FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_key
            WHERE backlog = @backlog AND key IS NOT NULL AND key = @key ORDER BY s.due_at, s.seq LIMIT 1) <= @queued_at THEN 0 END;
          -- if 0:
            SELECT @queued_at + coalesce(@defer_for, 0); -- into @due_at
            INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
              VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @queued_at, @due_at, @revision); -- into @seq
            INSERT INTO recloser_payloads VALUES (-@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
            SELECT @total_scheduled + 1, @total_bytes + @bytes, least(@schedule_from, @due_at); -- into @total_scheduled, @total_bytes, @schedule_from
            SELECT @partition AS partition, 1 AS scheduled; -- append to schedule_changes
          -- otherwise:
            SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
            -- if 0:
              SELECT CASE WHEN @partition <> '' THEN 0 END;
              -- if 0:
                SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
                SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
                -- if 0:
                  SELECT ''; -- into @partition
              SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
              SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
            -- otherwise:
              SELECT 0; -- into @blocked
            INSERT INTO recloser_entries
              (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
              VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
              CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
              CASE WHEN FALSE THEN @owner END, CASE WHEN FALSE THEN @now + @claim_for END); -- into @seq
            INSERT INTO recloser_payloads VALUES (@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
            SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
            SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
        -- if 1:
          UPDATE recloser_entries SET repeated = TRUE WHERE seq = @seq AND claimed_until IS NOT NULL;
        -- otherwise:
          SELECT 'ENTRY_CONFLICT: another transaction stored a different entry with the id ' || @id, substr(@id, 1, 480) || '~' || CAST(@revision AS text) || CAST(@ticket AS text); -- into @error, @id
          SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
          -- if 0:
            SELECT CASE WHEN @partition <> '' THEN 0 END;
            -- if 0:
              SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
              SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
              -- if 0:
                SELECT ''; -- into @partition
            SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
            SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
          -- otherwise:
            SELECT 0; -- into @blocked
          INSERT INTO recloser_entries
            (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
            VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
            CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
            CASE WHEN FALSE THEN @owner END, CASE WHEN FALSE THEN @now + @claim_for END); -- into @seq
          INSERT INTO recloser_payloads VALUES (@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
          SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
          SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
          UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = @error WHERE seq = @seq;
          UPDATE recloser_entries SET dead = 1, revision = @revision WHERE seq = @seq RETURNING key, partition, place, blocked; -- into @key, @partition, @place, @blocked
          SELECT @partition AS partition, -1 AS pending, 1 AS dead; -- append to changes
          SELECT CASE WHEN @dead_holds_key = 0 AND @key IS NOT NULL THEN 0 END;
          -- if 0:
            UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = @seq;
            SELECT CASE WHEN @blocked = 0 THEN 0 END;
            -- if 0:
              UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
                ORDER BY key, place, seq LIMIT 1)
                RETURNING partition, due_at AS due; -- append to changes
          SELECT seq, id, key, partition, payload_kind, bytes,
            coalesce(first_queued_at, queued_at) AS first_queued_at,
            attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = @seq; -- append to conflicting
      DELETE FROM recloser_inbox WHERE backlog = @name AND ticket IN (SELECT value AS ticket FROM jsonb_each(@incoming.ticket));
      SELECT CASE WHEN EXISTS (SELECT 1 FROM (SELECT value AS defer_for FROM jsonb_each(@incoming.defer_for)) AS incoming_rows WHERE defer_for IS NOT NULL) THEN 0 END;
      -- if 0:
        DELETE FROM recloser_delayed_inbox WHERE backlog = @name AND ticket IN (SELECT value AS ticket FROM jsonb_each(@incoming.ticket));
      SELECT CASE WHEN @incoming.length = 2000 OR (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@incoming.bytes)) AS incoming_rows) >= 16777216 THEN 0 END;
      -- if 0:
        SELECT 1; -- into @is_behind
  SELECT CASE WHEN @is_behind IS NULL THEN 0 END;
  -- if 0:
    SELECT CASE WHEN @of_key IS NOT NULL THEN 0
      WHEN @of_partition IS NOT NULL THEN 1 END;
    -- if 0:
      SELECT -seq AS seq, bytes FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_key
        WHERE backlog = @backlog AND key IS NOT NULL AND key = @of_key AND (@of_partition IS NULL OR partition = @of_partition) ORDER BY s.due_at DESC, s.seq DESC LIMIT 1000 - @chosen.length; -- append to chosen
    -- if 1:
      SELECT -seq AS seq, bytes FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_partition
        WHERE backlog = @backlog AND bytes >= 0 AND partition = @of_partition ORDER BY s.due_at DESC, s.seq DESC LIMIT 1000 - @chosen.length; -- append to chosen
    -- otherwise:
      SELECT -seq AS seq, bytes FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_due
        WHERE backlog = @backlog AND revision > 0 AND due_at >= @schedule_from ORDER BY s.due_at DESC, s.seq DESC LIMIT 1000 - @chosen.length; -- append to chosen
    SELECT CASE WHEN @of_key IS NOT NULL THEN 0 END;
    -- if 0:
      SELECT CASE WHEN coalesce(@of_partition, '') = '' THEN 0 END;
      -- if 0:
        SELECT seq AS seq, bytes FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @of_key AND @of_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1000 - @chosen.length; -- append to chosen
      SELECT CASE WHEN @of_key IS NOT NULL THEN 0 END;
      -- if 0:
        SELECT name AS partition FROM recloser_partitions INDEXED BY recloser_partitions_revision
          WHERE backlog = @backlog AND revision > 0 AND (@of_partition IS NULL OR name = @of_partition) AND (
          SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = recloser_partitions.name AND key BETWEEN @of_key AND @of_key
          ORDER BY key, place, seq LIMIT 1
          ) IS NOT NULL; -- append to searched
      -- for each of searched, with @partition:
        SELECT CASE WHEN @partition <> '' THEN 0 END;
        -- if 0:
          SELECT seq AS seq, bytes FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @of_key AND @of_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1000 - @chosen.length; -- append to chosen
      SELECT seq AS seq, bytes FROM recloser_entries INDEXED BY recloser_entries_former_key WHERE backlog = @backlog AND former_key BETWEEN @of_key AND @of_key AND (@of_partition IS NULL OR partition = @of_partition) ORDER BY former_key, seq LIMIT 1000 - @chosen.length; -- append to chosen
    -- otherwise:
      SELECT seq AS seq, bytes FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @of_partition AND key IS NOT NULL ORDER BY key DESC, place DESC, seq DESC LIMIT 1000 - @chosen.length; -- append to chosen
      SELECT seq AS seq, bytes FROM recloser_entries INDEXED BY recloser_entries_partition WHERE backlog = @backlog AND dead = 0 AND partition <> '' AND coalesce(key, '') = ''
        AND partition BETWEEN @of_partition AND @of_partition ORDER BY partition, queued_at, seq LIMIT 1000 - @chosen.length; -- append to chosen
      SELECT seq AS seq, bytes FROM recloser_entries INDEXED BY recloser_entries_partition WHERE backlog = @backlog AND dead = 1 AND partition <> '' AND coalesce(key, '') = ''
        AND partition BETWEEN @of_partition AND @of_partition ORDER BY partition, queued_at, seq LIMIT 1000 - @chosen.length; -- append to chosen
    SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, bytes FROM (SELECT value ->> '$[0]' AS seq, value ->> '$[1]' AS bytes FROM jsonb_each(@chosen.seq.bytes)) AS chosen_rows) AS listed)
      AS summed WHERE bytes_before < 16777216; -- append to erased
    -- empty unscheduled
    SELECT -seq AS seq FROM (SELECT value AS seq FROM jsonb_each(@erased.seq)) AS erased_rows WHERE seq < 0; -- append to unscheduled
    -- if unscheduled has rows:
      -- empty removed
      DELETE FROM recloser_scheduled WHERE seq IN (SELECT value AS seq FROM jsonb_each(@unscheduled.seq)) RETURNING -seq AS seq, partition, bytes; -- append to removed
      SELECT partition, -count(*) AS scheduled FROM (SELECT value AS partition FROM jsonb_each(@removed.partition)) AS removed_rows GROUP BY partition; -- append to schedule_changes
      SELECT @total_scheduled - @removed.length, @total_bytes - (SELECT coalesce(sum(bytes), 0) FROM (SELECT value AS bytes FROM jsonb_each(@removed.bytes)) AS removed_rows); -- into @total_scheduled, @total_bytes
      DELETE FROM recloser_payloads WHERE seq IN (SELECT value AS seq FROM jsonb_each(@removed.seq));
    -- empty removed
    DELETE FROM recloser_entries WHERE seq IN (SELECT value AS seq FROM jsonb_each(@erased.seq)) RETURNING seq, key, partition, place, blocked, dead, bytes; -- append to removed
    -- if removed has rows:
      DELETE FROM recloser_payloads WHERE seq IN (SELECT value AS seq FROM jsonb_each(@removed.seq));
      SELECT partition, sum(dead) - count(*) AS pending, -sum(dead) AS dead
        FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS dead FROM jsonb_each(@removed.partition.dead)) AS removed_rows GROUP BY partition; -- append to changes
      SELECT @total_entries - @removed.length, @total_bytes - (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@removed.bytes)) AS removed_rows); -- into @total_entries, @total_bytes
      -- for each of removed, with @seq, @key, @partition, @place, @blocked:
        SELECT CASE WHEN @key IS NOT NULL AND @blocked = 0 THEN 0 END;
        -- if 0:
          UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
            ORDER BY key, place, seq LIMIT 1)
            RETURNING partition, due_at AS due; -- append to changes
    SELECT CASE WHEN @erased.length = @chosen.length AND @chosen.length < 1000 THEN 0 END;
    -- if 0:
      SELECT greatest(@after_number, @results_from - 1) + 5000; -- into @after_number
      DELETE FROM recloser_results INDEXED BY recloser_results_number
        WHERE backlog = @backlog AND number > 0 AND number BETWEEN @results_from AND @after_number AND number > @after_number - 5000 AND (@of_partition IS NULL OR partition = @of_partition)
        AND (@of_key IS NULL OR key = @of_key OR key_digest = @key_digest) RETURNING number; -- append to erased_results
      SELECT CASE WHEN @after_number >= @results_to THEN 0 END;
      -- if 0:
        SELECT NULL; -- into @after_number
  -- if changes has rows:
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT @backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), @revision,
      CASE WHEN max(pending) > 0 THEN @now END
      FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS pending, value ->> '$[2]' AS dead, value ->> '$[3]' AS due FROM jsonb_each(@changes.partition.pending.dead.due)) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    SELECT @total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT value AS dead FROM jsonb_each(@changes.dead)) AS changes_rows), @revision; -- into @total_dead, @last_revision
  -- if schedule_changes has rows:
    INSERT INTO recloser_scheduled_counts
      SELECT @backlog, partition, sum(scheduled) FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS scheduled FROM jsonb_each(@schedule_changes.partition.scheduled)) AS schedule_changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled;
    DELETE FROM recloser_scheduled_counts
      WHERE backlog = @backlog AND partition IN (SELECT value AS partition FROM jsonb_each(@schedule_changes.partition)) AND scheduled = 0;
    SELECT due_at FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_due
      WHERE backlog = @backlog AND revision > 0 AND due_at >= @schedule_from ORDER BY s.due_at, s.seq LIMIT 1; -- into @schedule_from
    SELECT @revision; -- into @last_revision
  SELECT CASE WHEN @last_revision = @revision THEN 0 END;
  -- if 0:
    UPDATE recloser_partitions INDEXED BY recloser_partitions_revision 
      SET due_from = CASE WHEN NOT (@pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = @backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = @backlog AND revision > 0 AND revision = @revision;
    SELECT name FROM recloser_partitions INDEXED BY recloser_partitions_empty
      WHERE backlog = @backlog AND pending = 0 AND dead = 0 AND revision < (@now - 60000) * 1000
      ORDER BY revision LIMIT 1000; -- append to emptied
    -- if emptied has rows:
      DELETE FROM recloser_partitions WHERE name IN (SELECT value AS name FROM jsonb_each(@emptied.name)) AND backlog = @backlog;
  SELECT queued_at FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from ORDER BY queued_at, seq LIMIT 1; -- into @oldest
  SELECT due_from FROM recloser_partitions INDEXED BY recloser_partitions_due
    WHERE backlog = @backlog AND due_from IS NOT NULL AND @is_paused = 0 ORDER BY due_from LIMIT 1; -- into @first_due
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (@now, coalesce(@oldest, @now), @total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes))
    WHERE name = @name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (@total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes));
  SELECT @erased.length AS entries, @erased_results.length AS results, @after_number AS next,
    CASE WHEN @after_number IS NULL AND @of_partition IS NOT NULL THEN coalesce((SELECT scheduled FROM recloser_scheduled_counts WHERE backlog = @backlog AND partition = ''), 0)
    + coalesce((SELECT pending + dead FROM recloser_partitions WHERE name = '' AND backlog = @backlog), 0) ELSE 0 END AS unassigned; -- append to counts

-- ROUTINE pause, which writes
-- takes: name, of_partition
-- gives: changed
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @backlog IS NULL THEN 0 END;
  -- if 0:
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (@name, 0, 0, 0, 0, @now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
    SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
    SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @of_partition IS NULL THEN 0
    WHEN NOT (@pause_revision > 0 AND coalesce(
    (SELECT paused FROM recloser_pauses WHERE partition = @of_partition AND backlog = @backlog), 0) = 1) THEN 1 END;
  -- if 0:
    SELECT CASE WHEN @is_paused <> 1 THEN 0 END;
    -- if 0:
      SELECT 1; -- into @is_paused
      SELECT 1 AS paused; -- append to changed
  -- if 1:
    DELETE FROM recloser_pauses INDEXED BY recloser_pauses_revision WHERE backlog = @backlog AND revision > 0 AND paused = 0 AND revision < (@now - 60000) * 1000;
    INSERT INTO recloser_pauses VALUES (@of_partition, @backlog, 1, @revision)
      ON CONFLICT (partition, backlog) DO UPDATE SET paused = excluded.paused, revision = excluded.revision;
    SELECT @revision; -- into @pause_revision
    SELECT 1 AS paused; -- append to changed
  SELECT @revision; -- into @last_revision
  UPDATE recloser_partitions SET revision = @revision WHERE name = @of_partition AND backlog = @backlog;
  SELECT CASE WHEN @last_revision = @revision THEN 0 END;
  -- if 0:
    UPDATE recloser_partitions INDEXED BY recloser_partitions_revision 
      SET due_from = CASE WHEN NOT (@pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = @backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = @backlog AND revision > 0 AND revision = @revision;
    SELECT name FROM recloser_partitions INDEXED BY recloser_partitions_empty
      WHERE backlog = @backlog AND pending = 0 AND dead = 0 AND revision < (@now - 60000) * 1000
      ORDER BY revision LIMIT 1000; -- append to emptied
    -- if emptied has rows:
      DELETE FROM recloser_partitions WHERE name IN (SELECT value AS name FROM jsonb_each(@emptied.name)) AND backlog = @backlog;
  SELECT queued_at FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from ORDER BY queued_at, seq LIMIT 1; -- into @oldest
  SELECT due_from FROM recloser_partitions INDEXED BY recloser_partitions_due
    WHERE backlog = @backlog AND due_from IS NOT NULL AND @is_paused = 0 ORDER BY due_from LIMIT 1; -- into @first_due
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (@now, coalesce(@oldest, @now), @total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes))
    WHERE name = @name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (@total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes));

-- ROUTINE resume, which writes
-- takes: name, of_partition
-- gives: changed
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @backlog IS NOT NULL THEN 0 END;
  -- if 0:
    SELECT CASE WHEN @of_partition IS NULL THEN 0
      WHEN (@pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = @of_partition AND backlog = @backlog), 0) = 1) THEN 1 END;
    -- if 0:
      SELECT CASE WHEN @is_paused <> 0 THEN 0 END;
      -- if 0:
        SELECT 0; -- into @is_paused
        SELECT 1 AS paused; -- append to changed
    -- if 1:
      DELETE FROM recloser_pauses INDEXED BY recloser_pauses_revision WHERE backlog = @backlog AND revision > 0 AND paused = 0 AND revision < (@now - 60000) * 1000;
      INSERT INTO recloser_pauses VALUES (@of_partition, @backlog, 0, @revision)
        ON CONFLICT (partition, backlog) DO UPDATE SET paused = excluded.paused, revision = excluded.revision;
      SELECT @revision; -- into @pause_revision
      SELECT 1 AS paused; -- append to changed
    SELECT @revision; -- into @last_revision
    SELECT CASE WHEN @of_partition IS NOT NULL THEN 0 END;
    -- if 0:
      UPDATE recloser_partitions SET due_from = 0, gap = NULL, revision = @revision WHERE name = @of_partition AND backlog = @backlog;
    -- otherwise:
      SELECT name FROM recloser_partitions INDEXED BY recloser_partitions_revision
        WHERE backlog = @backlog AND revision > 0 AND (pending > 0 OR gap IS NOT NULL); -- append to resumed
      -- if resumed has rows:
        UPDATE recloser_partitions SET gap = NULL, revision = @revision
          WHERE name IN (SELECT value AS name FROM jsonb_each(@resumed.name)) AND backlog = @backlog;
    SELECT CASE WHEN @last_revision = @revision THEN 0 END;
    -- if 0:
      UPDATE recloser_partitions INDEXED BY recloser_partitions_revision 
        SET due_from = CASE WHEN NOT (@pause_revision > 0 AND coalesce(
        (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = @backlog), 0) = 1) THEN (
        SELECT due_at FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
        AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
        ) END WHERE backlog = @backlog AND revision > 0 AND revision = @revision;
      SELECT name FROM recloser_partitions INDEXED BY recloser_partitions_empty
        WHERE backlog = @backlog AND pending = 0 AND dead = 0 AND revision < (@now - 60000) * 1000
        ORDER BY revision LIMIT 1000; -- append to emptied
      -- if emptied has rows:
        DELETE FROM recloser_partitions WHERE name IN (SELECT value AS name FROM jsonb_each(@emptied.name)) AND backlog = @backlog;
    SELECT queued_at FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from ORDER BY queued_at, seq LIMIT 1; -- into @oldest
    SELECT due_from FROM recloser_partitions INDEXED BY recloser_partitions_due
      WHERE backlog = @backlog AND due_from IS NOT NULL AND @is_paused = 0 ORDER BY due_from LIMIT 1; -- into @first_due
    UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (@now, coalesce(@oldest, @now), @total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes))
      WHERE name = @name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (@total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes));

-- ROUTINE pauses, which reads
-- takes: name
-- gives: pauses
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @is_paused = 1 THEN 0 END;
  -- if 0:
    SELECT @of_partition AS partition; -- append to pauses
  SELECT partition FROM recloser_pauses INDEXED BY recloser_pauses_revision WHERE backlog = @backlog AND revision > 0 AND paused = 1; -- append to pauses

-- ROUTINE moveOut, which writes
-- takes: name, owner, claim_for, target, section, of_partition, of_key, after_place, listed_at, after_seq
-- gives: chosen, waits
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @backlog IS NULL THEN 0 END;
  -- if 0:
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (@name, 0, 0, 0, 0, @now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
    SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
    SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT @now + @claim_for; -- into @paused_until
  SELECT CASE WHEN @has_inbox = 1 THEN 0 END;
  -- if 0:
    SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at, defer_for FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
      UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox
      WHERE backlog = @name ORDER BY ticket LIMIT 2000) AS listed)
      AS summed WHERE bytes_before < 16777216; -- append to incoming
    -- if incoming has rows:
      -- for each of incoming, with @ticket, @id, @key, @partition, @format, @payload_kind, @bytes, @queued_at, @defer_for:
        SELECT least(@queued_at + @skew, @now); -- into @queued_at
        SELECT least(@pending_from, @queued_at), greatest(@inbox_from, @ticket); -- into @pending_from, @inbox_from
        SELECT seq FROM recloser_entries INDEXED BY recloser_entries_id WHERE backlog = @backlog AND id = @id
          UNION ALL SELECT -seq FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_id
          WHERE backlog = @backlog AND TRUE AND id = @id AND @total_scheduled > 0 LIMIT 1; -- into @seq
        SELECT CASE WHEN @seq IS NULL THEN 0
          WHEN (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = @seq AND key IS NOT DISTINCT FROM @key)
          OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -@seq AND key IS NOT DISTINCT FROM @key))
          AND (SELECT recloser_is_same_payload(format, body, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket))) FROM recloser_payloads WHERE seq = @seq) THEN 1 END;
        -- if 0:
          SELECT CASE WHEN @defer_for IS NOT NULL OR @key IS NOT NULL AND @schedule_from <= @queued_at
            AND (SELECT due_at FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_key
            WHERE backlog = @backlog AND key IS NOT NULL AND key = @key ORDER BY s.due_at, s.seq LIMIT 1) <= @queued_at THEN 0 END;
          -- if 0:
            SELECT @queued_at + coalesce(@defer_for, 0); -- into @due_at
            INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
              VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @queued_at, @due_at, @revision); -- into @seq
            INSERT INTO recloser_payloads VALUES (-@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
            SELECT @total_scheduled + 1, @total_bytes + @bytes, least(@schedule_from, @due_at); -- into @total_scheduled, @total_bytes, @schedule_from
            SELECT @partition AS partition, 1 AS scheduled; -- append to schedule_changes
          -- otherwise:
            SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
            -- if 0:
              SELECT CASE WHEN @partition <> '' THEN 0 END;
              -- if 0:
                SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
                SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
                -- if 0:
                  SELECT ''; -- into @partition
              SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
              SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
            -- otherwise:
              SELECT 0; -- into @blocked
            INSERT INTO recloser_entries
              (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
              VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
              CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
              CASE WHEN FALSE THEN @owner END, CASE WHEN FALSE THEN @now + @claim_for END); -- into @seq
            INSERT INTO recloser_payloads VALUES (@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
            SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
            SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
        -- if 1:
          UPDATE recloser_entries SET repeated = TRUE WHERE seq = @seq AND claimed_until IS NOT NULL;
        -- otherwise:
          SELECT 'ENTRY_CONFLICT: another transaction stored a different entry with the id ' || @id, substr(@id, 1, 480) || '~' || CAST(@revision AS text) || CAST(@ticket AS text); -- into @error, @id
          SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
          -- if 0:
            SELECT CASE WHEN @partition <> '' THEN 0 END;
            -- if 0:
              SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
              SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
              -- if 0:
                SELECT ''; -- into @partition
            SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
            SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
          -- otherwise:
            SELECT 0; -- into @blocked
          INSERT INTO recloser_entries
            (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
            VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
            CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
            CASE WHEN FALSE THEN @owner END, CASE WHEN FALSE THEN @now + @claim_for END); -- into @seq
          INSERT INTO recloser_payloads VALUES (@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
          SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
          SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
          UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = @error WHERE seq = @seq;
          UPDATE recloser_entries SET dead = 1, revision = @revision WHERE seq = @seq RETURNING key, partition, place, blocked; -- into @key, @partition, @place, @blocked
          SELECT @partition AS partition, -1 AS pending, 1 AS dead; -- append to changes
          SELECT CASE WHEN @dead_holds_key = 0 AND @key IS NOT NULL THEN 0 END;
          -- if 0:
            UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = @seq;
            SELECT CASE WHEN @blocked = 0 THEN 0 END;
            -- if 0:
              UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
                ORDER BY key, place, seq LIMIT 1)
                RETURNING partition, due_at AS due; -- append to changes
          SELECT seq, id, key, partition, payload_kind, bytes,
            coalesce(first_queued_at, queued_at) AS first_queued_at,
            attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = @seq; -- append to conflicting
      DELETE FROM recloser_inbox WHERE backlog = @name AND ticket IN (SELECT value AS ticket FROM jsonb_each(@incoming.ticket));
      SELECT CASE WHEN EXISTS (SELECT 1 FROM (SELECT value AS defer_for FROM jsonb_each(@incoming.defer_for)) AS incoming_rows WHERE defer_for IS NOT NULL) THEN 0 END;
      -- if 0:
        DELETE FROM recloser_delayed_inbox WHERE backlog = @name AND ticket IN (SELECT value AS ticket FROM jsonb_each(@incoming.ticket));
      SELECT CASE WHEN @incoming.length = 2000 OR (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@incoming.bytes)) AS incoming_rows) >= 16777216 THEN 0 END;
      -- if 0:
        SELECT 1; -- into @is_behind
  SELECT CASE WHEN @is_behind = 1 THEN 0
    WHEN @section = 'keyed' THEN 1
    WHEN @section = 'pending' THEN 2
    WHEN @section = 'dead' THEN 3 END;
  -- if 0:
    SELECT 'inbox' AS reason; -- append to waits
  -- if 1:
    SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, former_key, partition, place, payload_kind, bytes, dead, attempts, earlier_attempts, streak, strikes, kind, cause, status, answer, queued_at - @skew AS queued_at, first_queued_at - @skew AS first_queued_at, due_at - @skew AS due_at, failed_at - @skew AS failed_at, first_strike_at - @skew AS first_strike_at, last_error AS error, queued_at AS listed_at,
      CAST(seq AS text) || ' ' || CAST(coalesce(first_queued_at, queued_at) AS text) AS origin,
      CASE WHEN (owner IS NULL OR substr(owner, 1, length(@target)) = @target) OR prefetched = 1 THEN 0 ELSE 1 END AS was_in_flight,
      CASE WHEN claimed_until > @now AND owner <> @owner THEN 1 ELSE 0 END AS is_in_flight
      FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND key IS NOT NULL AND (partition, key, place, seq) > (@of_partition, @of_key, @after_place, @after_seq)
      ORDER BY partition, key, place, seq LIMIT 1000) AS listed)
      AS summed WHERE bytes_before < 4194304; -- append to chosen
  -- if 2:
    SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, former_key, partition, place, payload_kind, bytes, dead, attempts, earlier_attempts, streak, strikes, kind, cause, status, answer, queued_at - @skew AS queued_at, first_queued_at - @skew AS first_queued_at, due_at - @skew AS due_at, failed_at - @skew AS failed_at, first_strike_at - @skew AS first_strike_at, last_error AS error, queued_at AS listed_at,
      CAST(seq AS text) || ' ' || CAST(coalesce(first_queued_at, queued_at) AS text) AS origin,
      CASE WHEN (owner IS NULL OR substr(owner, 1, length(@target)) = @target) OR prefetched = 1 THEN 0 ELSE 1 END AS was_in_flight,
      CASE WHEN claimed_until > @now AND owner <> @owner THEN 1 ELSE 0 END AS is_in_flight
      FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND (queued_at, seq) > (@listed_at, @after_seq) AND coalesce(key, '') = ''
      ORDER BY queued_at, seq LIMIT 1000) AS listed)
      AS summed WHERE bytes_before < 4194304; -- append to chosen
  -- if 3:
    SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, former_key, partition, place, payload_kind, bytes, dead, attempts, earlier_attempts, streak, strikes, kind, cause, status, answer, queued_at - @skew AS queued_at, first_queued_at - @skew AS first_queued_at, due_at - @skew AS due_at, failed_at - @skew AS failed_at, first_strike_at - @skew AS first_strike_at, last_error AS error, queued_at AS listed_at,
      CAST(seq AS text) || ' ' || CAST(coalesce(first_queued_at, queued_at) AS text) AS origin,
      CASE WHEN (owner IS NULL OR substr(owner, 1, length(@target)) = @target) OR prefetched = 1 THEN 0 ELSE 1 END AS was_in_flight,
      CASE WHEN claimed_until > @now AND owner <> @owner THEN 1 ELSE 0 END AS is_in_flight
      FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 1 AND (queued_at, seq) > (@listed_at, @after_seq) AND coalesce(key, '') = ''
      ORDER BY queued_at, seq LIMIT 1000) AS listed)
      AS summed WHERE bytes_before < 4194304; -- append to chosen
  -- otherwise:
    SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT -seq AS seq, id, key, partition, payload_kind, bytes, queued_at - @skew AS queued_at,
      due_at - @skew AS scheduled_for, due_at AS listed_at, 0 AS is_in_flight,
      CAST(-seq AS text) || ' ' || CAST(queued_at AS text) AS origin
      FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_due
      WHERE backlog = @backlog AND revision > 0 AND (due_at, seq) > (@listed_at, -@after_seq) ORDER BY s.due_at, s.seq LIMIT 1000) AS listed)
      AS summed WHERE bytes_before < 4194304; -- append to chosen
  SELECT CASE WHEN EXISTS (SELECT 1 FROM (SELECT value AS is_in_flight FROM jsonb_each(@chosen.is_in_flight)) AS chosen_rows WHERE is_in_flight = 1) THEN 0 END;
  -- if 0:
    SELECT 'claim' AS reason; -- append to waits
  -- otherwise:
    UPDATE recloser_entries SET owner = @owner, claimed_until = @now + @claim_for, prefetched = 0
      WHERE seq IN (SELECT value AS seq FROM jsonb_each(@chosen.seq)) AND dead = 0 AND (owner IS NULL OR substr(owner, 1, length(@target)) = @target);
    SELECT least(@claims_from, @now + @claim_for); -- into @claims_from
    SELECT DISTINCT partition FROM (SELECT value ->> '$[0]' AS seq, value ->> '$[1]' AS partition FROM jsonb_each(@chosen.seq.partition)) AS chosen_rows WHERE seq > 0; -- append to changes
    SELECT seq, format, body FROM recloser_payloads WHERE seq IN (SELECT value AS seq FROM jsonb_each(@chosen.seq)); -- attach
  -- if changes has rows:
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT @backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), @revision,
      CASE WHEN max(pending) > 0 THEN @now END
      FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS pending, value ->> '$[2]' AS dead, value ->> '$[3]' AS due FROM jsonb_each(@changes.partition.pending.dead.due)) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    SELECT @total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT value AS dead FROM jsonb_each(@changes.dead)) AS changes_rows), @revision; -- into @total_dead, @last_revision
  -- if schedule_changes has rows:
    INSERT INTO recloser_scheduled_counts
      SELECT @backlog, partition, sum(scheduled) FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS scheduled FROM jsonb_each(@schedule_changes.partition.scheduled)) AS schedule_changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled;
    DELETE FROM recloser_scheduled_counts
      WHERE backlog = @backlog AND partition IN (SELECT value AS partition FROM jsonb_each(@schedule_changes.partition)) AND scheduled = 0;
    SELECT due_at FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_due
      WHERE backlog = @backlog AND revision > 0 AND due_at >= @schedule_from ORDER BY s.due_at, s.seq LIMIT 1; -- into @schedule_from
    SELECT @revision; -- into @last_revision
  SELECT CASE WHEN @last_revision = @revision THEN 0 END;
  -- if 0:
    UPDATE recloser_partitions INDEXED BY recloser_partitions_revision 
      SET due_from = CASE WHEN NOT (@pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = @backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = @backlog AND revision > 0 AND revision = @revision;
    SELECT name FROM recloser_partitions INDEXED BY recloser_partitions_empty
      WHERE backlog = @backlog AND pending = 0 AND dead = 0 AND revision < (@now - 60000) * 1000
      ORDER BY revision LIMIT 1000; -- append to emptied
    -- if emptied has rows:
      DELETE FROM recloser_partitions WHERE name IN (SELECT value AS name FROM jsonb_each(@emptied.name)) AND backlog = @backlog;
  SELECT queued_at FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from ORDER BY queued_at, seq LIMIT 1; -- into @oldest
  SELECT due_from FROM recloser_partitions INDEXED BY recloser_partitions_due
    WHERE backlog = @backlog AND due_from IS NOT NULL AND @is_paused = 0 ORDER BY due_from LIMIT 1; -- into @first_due
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (@now, coalesce(@oldest, @now), @total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes))
    WHERE name = @name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (@total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes));

-- ROUTINE moveIn, which writes
-- takes: name, owner, claim_for, stuck_key, stuck_partition, #entries
-- gives: outcomes
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @backlog IS NULL THEN 0 END;
  -- if 0:
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (@name, 0, 0, 0, 0, @now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
    SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
    SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT @now + @claim_for; -- into @paused_until
  SELECT CASE WHEN @has_inbox = 1 THEN 0 END;
  -- if 0:
    SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at, defer_for FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
      UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox
      WHERE backlog = @name ORDER BY ticket LIMIT 2000) AS listed)
      AS summed WHERE bytes_before < 16777216; -- append to incoming
    -- if incoming has rows:
      -- for each of incoming, with @ticket, @id, @key, @partition, @format, @payload_kind, @bytes, @queued_at, @defer_for:
        SELECT least(@queued_at + @skew, @now); -- into @queued_at
        SELECT least(@pending_from, @queued_at), greatest(@inbox_from, @ticket); -- into @pending_from, @inbox_from
        SELECT seq FROM recloser_entries INDEXED BY recloser_entries_id WHERE backlog = @backlog AND id = @id
          UNION ALL SELECT -seq FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_id
          WHERE backlog = @backlog AND TRUE AND id = @id AND @total_scheduled > 0 LIMIT 1; -- into @seq
        SELECT CASE WHEN @seq IS NULL THEN 0
          WHEN (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = @seq AND key IS NOT DISTINCT FROM @key)
          OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -@seq AND key IS NOT DISTINCT FROM @key))
          AND (SELECT recloser_is_same_payload(format, body, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket))) FROM recloser_payloads WHERE seq = @seq) THEN 1 END;
        -- if 0:
          SELECT CASE WHEN @defer_for IS NOT NULL OR @key IS NOT NULL AND @schedule_from <= @queued_at
            AND (SELECT due_at FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_key
            WHERE backlog = @backlog AND key IS NOT NULL AND key = @key ORDER BY s.due_at, s.seq LIMIT 1) <= @queued_at THEN 0 END;
          -- if 0:
            SELECT @queued_at + coalesce(@defer_for, 0); -- into @due_at
            INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
              VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @queued_at, @due_at, @revision); -- into @seq
            INSERT INTO recloser_payloads VALUES (-@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
            SELECT @total_scheduled + 1, @total_bytes + @bytes, least(@schedule_from, @due_at); -- into @total_scheduled, @total_bytes, @schedule_from
            SELECT @partition AS partition, 1 AS scheduled; -- append to schedule_changes
          -- otherwise:
            SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
            -- if 0:
              SELECT CASE WHEN @partition <> '' THEN 0 END;
              -- if 0:
                SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
                SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
                -- if 0:
                  SELECT ''; -- into @partition
              SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
              SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
            -- otherwise:
              SELECT 0; -- into @blocked
            INSERT INTO recloser_entries
              (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
              VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
              CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
              CASE WHEN FALSE THEN @owner END, CASE WHEN FALSE THEN @now + @claim_for END); -- into @seq
            INSERT INTO recloser_payloads VALUES (@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
            SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
            SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
        -- if 1:
          UPDATE recloser_entries SET repeated = TRUE WHERE seq = @seq AND claimed_until IS NOT NULL;
        -- otherwise:
          SELECT 'ENTRY_CONFLICT: another transaction stored a different entry with the id ' || @id, substr(@id, 1, 480) || '~' || CAST(@revision AS text) || CAST(@ticket AS text); -- into @error, @id
          SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
          -- if 0:
            SELECT CASE WHEN @partition <> '' THEN 0 END;
            -- if 0:
              SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
              SELECT CASE WHEN @last_place IS NOT NULL THEN 0 END;
              -- if 0:
                SELECT ''; -- into @partition
            SELECT place FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key DESC, place DESC, seq DESC LIMIT 1; -- into @last_place
            SELECT CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END; -- into @blocked
          -- otherwise:
            SELECT 0; -- into @blocked
          INSERT INTO recloser_entries
            (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
            VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
            CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
            CASE WHEN FALSE THEN @owner END, CASE WHEN FALSE THEN @now + @claim_for END); -- into @seq
          INSERT INTO recloser_payloads VALUES (@seq, @format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = @name AND ticket = @ticket)));
          SELECT @total_entries + 1, @total_bytes + @bytes; -- into @total_entries, @total_bytes
          SELECT @partition AS partition, 1 AS pending, @now AS due; -- append to changes
          UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = @error WHERE seq = @seq;
          UPDATE recloser_entries SET dead = 1, revision = @revision WHERE seq = @seq RETURNING key, partition, place, blocked; -- into @key, @partition, @place, @blocked
          SELECT @partition AS partition, -1 AS pending, 1 AS dead; -- append to changes
          SELECT CASE WHEN @dead_holds_key = 0 AND @key IS NOT NULL THEN 0 END;
          -- if 0:
            UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = @seq;
            SELECT CASE WHEN @blocked = 0 THEN 0 END;
            -- if 0:
              UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
                ORDER BY key, place, seq LIMIT 1)
                RETURNING partition, due_at AS due; -- append to changes
          SELECT seq, id, key, partition, payload_kind, bytes,
            coalesce(first_queued_at, queued_at) AS first_queued_at,
            attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = @seq; -- append to conflicting
      DELETE FROM recloser_inbox WHERE backlog = @name AND ticket IN (SELECT value AS ticket FROM jsonb_each(@incoming.ticket));
      SELECT CASE WHEN EXISTS (SELECT 1 FROM (SELECT value AS defer_for FROM jsonb_each(@incoming.defer_for)) AS incoming_rows WHERE defer_for IS NOT NULL) THEN 0 END;
      -- if 0:
        DELETE FROM recloser_delayed_inbox WHERE backlog = @name AND ticket IN (SELECT value AS ticket FROM jsonb_each(@incoming.ticket));
      SELECT CASE WHEN @incoming.length = 2000 OR (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@incoming.bytes)) AS incoming_rows) >= 16777216 THEN 0 END;
      -- if 0:
        SELECT 1; -- into @is_behind
  SELECT @is_behind; -- into @must_wait
  -- for each of entries, with @id, @key, @former_key, @partition, @place, @payload_kind, @bytes, @dead, @attempts, @earlier_attempts, @streak, @strikes, @kind, @cause, @status, @answer, @queued_at, @first_queued_at, @due_at, @failed_at, @first_strike_at, @scheduled_for, @error, @origin, @was_in_flight, @format, @start:
    SELECT CASE WHEN @must_wait IS NULL THEN 0 END;
    -- if 0:
      SELECT CASE WHEN EXISTS (SELECT 1 FROM recloser_arrivals WHERE id = @id AND origin = @origin AND backlog = @backlog) THEN 0
        WHEN @key = @stuck_key AND @partition = @stuck_partition THEN 1 END;
      -- if 0:
        SELECT 'present' AS outcome; -- append to outcomes
      -- if 1:
        SELECT 'behind' AS outcome; -- append to outcomes
      -- otherwise:
        SELECT seq FROM recloser_entries INDEXED BY recloser_entries_id WHERE backlog = @backlog AND id = @id
          UNION ALL SELECT -seq FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_id
          WHERE backlog = @backlog AND TRUE AND id = @id AND @total_scheduled > 0 LIMIT 1; -- into @seq
        SELECT CASE WHEN @seq IS NULL THEN 0
          WHEN (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = @seq AND key IS NOT DISTINCT FROM @key)
          OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -@seq AND key IS NOT DISTINCT FROM @key)) AND EXISTS (SELECT 1 FROM recloser_payloads WHERE seq = @seq AND format = @format AND body = @body) THEN 1 END;
        -- if 0:
          SELECT CASE WHEN @scheduled_for IS NULL THEN 0 END;
          -- if 0:
            SELECT 0; -- into @blocked
            SELECT CASE WHEN @key IS NOT NULL THEN 0 END;
            -- if 0:
              SELECT CASE WHEN @partition <> '' THEN 0 END;
              -- if 0:
                SELECT seq, place, claimed_until FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = '' AND key BETWEEN @key AND @key ORDER BY key, place, seq LIMIT 1; -- into @first_seq, @first_place, @first_claim
                SELECT CASE WHEN @place > @first_place THEN 0 END;
                -- if 0:
                  SELECT ''; -- into @partition
              SELECT seq, place, claimed_until FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND key BETWEEN @key AND @key ORDER BY key, place, seq LIMIT 1; -- into @first_seq, @first_place, @first_claim
              SELECT CASE WHEN @first_place <= @place THEN 0
                WHEN @first_claim > @now THEN 1 END;
              -- if 0:
                SELECT 1; -- into @blocked
              -- if 1:
                SELECT 1; -- into @must_wait
              -- otherwise:
                UPDATE recloser_entries SET blocked = 1 WHERE seq = @first_seq;
            SELECT CASE WHEN @must_wait IS NULL THEN 0 END;
            -- if 0:
              SELECT least(@queued_at, @time); -- into @queued_at
              INSERT INTO recloser_entries (backlog, id, key, former_key, partition, place, payload_kind, bytes, dead, attempts, earlier_attempts, streak, strikes, kind, cause, status, answer, queued_at, first_queued_at, due_at, failed_at, first_strike_at, last_error, blocked, revision, owner, claimed_until)
                VALUES (@backlog, @id, @key, @former_key, @partition, @place, @payload_kind, @bytes, @dead, @attempts, @earlier_attempts, @streak, @strikes, @kind, @cause, @status, @answer, @queued_at + @skew, @first_queued_at + @skew, @due_at + @skew, @failed_at + @skew, @first_strike_at + @skew, @error, @blocked, @revision,
                CASE WHEN @was_in_flight = 1 THEN 'stopped' END, CASE WHEN @was_in_flight = 1 THEN @now END); -- into @seq
              INSERT INTO recloser_payloads VALUES (@seq, @format, @body);
              SELECT CASE WHEN @was_in_flight = 1 THEN 0 END;
              -- if 0:
                SELECT least(@claims_from, @now); -- into @claims_from
              SELECT @total_entries + 1, @total_bytes + @bytes, least(@pending_from, @queued_at + @skew); -- into @total_entries, @total_bytes, @pending_from
              SELECT @partition AS partition, 1 - @dead AS pending, @dead AS dead, @due_at + @skew AS due; -- append to changes
              INSERT INTO recloser_arrivals VALUES (@id, @origin, @backlog);
              SELECT 'moved' AS outcome; -- append to outcomes
          -- otherwise:
            SELECT least(@queued_at, @time) + @skew, @scheduled_for + @skew; -- into @queued_at, @due_at
            INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
              VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @queued_at, @due_at, @revision); -- into @seq
            INSERT INTO recloser_payloads VALUES (-@seq, @format, @body);
            SELECT @total_scheduled + 1, @total_bytes + @bytes, least(@schedule_from, @due_at); -- into @total_scheduled, @total_bytes, @schedule_from
            SELECT @partition AS partition, 1 AS scheduled; -- append to schedule_changes
            INSERT INTO recloser_arrivals VALUES (@id, @origin, @backlog);
            SELECT 'moved' AS outcome; -- append to outcomes
        -- if 1:
          UPDATE recloser_entries SET repeated = TRUE WHERE seq = @seq AND claimed_until IS NOT NULL;
          INSERT INTO recloser_arrivals VALUES (@id, @origin, @backlog);
          SELECT 'present' AS outcome; -- append to outcomes
        -- otherwise:
          SELECT @key, @partition; -- into @stuck_key, @stuck_partition
          SELECT 'conflict' AS outcome; -- append to outcomes
  -- if changes has rows:
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT @backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), @revision,
      CASE WHEN max(pending) > 0 THEN @now END
      FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS pending, value ->> '$[2]' AS dead, value ->> '$[3]' AS due FROM jsonb_each(@changes.partition.pending.dead.due)) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    SELECT @total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT value AS dead FROM jsonb_each(@changes.dead)) AS changes_rows), @revision; -- into @total_dead, @last_revision
  -- if schedule_changes has rows:
    INSERT INTO recloser_scheduled_counts
      SELECT @backlog, partition, sum(scheduled) FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS scheduled FROM jsonb_each(@schedule_changes.partition.scheduled)) AS schedule_changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled;
    DELETE FROM recloser_scheduled_counts
      WHERE backlog = @backlog AND partition IN (SELECT value AS partition FROM jsonb_each(@schedule_changes.partition)) AND scheduled = 0;
    SELECT due_at FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_due
      WHERE backlog = @backlog AND revision > 0 AND due_at >= @schedule_from ORDER BY s.due_at, s.seq LIMIT 1; -- into @schedule_from
    SELECT @revision; -- into @last_revision
  SELECT CASE WHEN @last_revision = @revision THEN 0 END;
  -- if 0:
    UPDATE recloser_partitions INDEXED BY recloser_partitions_revision 
      SET due_from = CASE WHEN NOT (@pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = @backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = @backlog AND revision > 0 AND revision = @revision;
    SELECT name FROM recloser_partitions INDEXED BY recloser_partitions_empty
      WHERE backlog = @backlog AND pending = 0 AND dead = 0 AND revision < (@now - 60000) * 1000
      ORDER BY revision LIMIT 1000; -- append to emptied
    -- if emptied has rows:
      DELETE FROM recloser_partitions WHERE name IN (SELECT value AS name FROM jsonb_each(@emptied.name)) AND backlog = @backlog;
  SELECT queued_at FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from ORDER BY queued_at, seq LIMIT 1; -- into @oldest
  SELECT due_from FROM recloser_partitions INDEXED BY recloser_partitions_due
    WHERE backlog = @backlog AND due_from IS NOT NULL AND @is_paused = 0 ORDER BY due_from LIMIT 1; -- into @first_due
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (@now, coalesce(@oldest, @now), @total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes))
    WHERE name = @name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (@total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes));

-- ROUTINE settleMove, which writes
-- takes: name, owner, claim_for, #removals, #releases, #renewals, #forgotten
-- gives: nothing
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @backlog IS NULL THEN 0 END;
  -- if 0:
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (@name, 0, 0, 0, 0, @now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
    SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
    SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT @now + @claim_for; -- into @paused_until
  -- if removals has rows:
    -- empty removed
    DELETE FROM recloser_entries WHERE seq IN (SELECT value AS seq FROM jsonb_each(@removals.seq)) RETURNING seq, key, partition, place, blocked, dead, bytes; -- append to removed
    -- if removed has rows:
      DELETE FROM recloser_payloads WHERE seq IN (SELECT value AS seq FROM jsonb_each(@removed.seq));
      SELECT partition, sum(dead) - count(*) AS pending, -sum(dead) AS dead
        FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS dead FROM jsonb_each(@removed.partition.dead)) AS removed_rows GROUP BY partition; -- append to changes
      SELECT @total_entries - @removed.length, @total_bytes - (SELECT sum(bytes) FROM (SELECT value AS bytes FROM jsonb_each(@removed.bytes)) AS removed_rows); -- into @total_entries, @total_bytes
      -- for each of removed, with @seq, @key, @partition, @place, @blocked:
        SELECT CASE WHEN @key IS NOT NULL AND @blocked = 0 THEN 0 END;
        -- if 0:
          UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries INDEXED BY recloser_entries_key WHERE backlog = @backlog AND partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key
            ORDER BY key, place, seq LIMIT 1)
            RETURNING partition, due_at AS due; -- append to changes
    -- empty unscheduled
    SELECT -seq AS seq FROM (SELECT value AS seq FROM jsonb_each(@removals.seq)) AS removals_rows WHERE seq < 0; -- append to unscheduled
    -- if unscheduled has rows:
      -- empty removed
      DELETE FROM recloser_scheduled WHERE seq IN (SELECT value AS seq FROM jsonb_each(@unscheduled.seq)) RETURNING -seq AS seq, partition, bytes; -- append to removed
      SELECT partition, -count(*) AS scheduled FROM (SELECT value AS partition FROM jsonb_each(@removed.partition)) AS removed_rows GROUP BY partition; -- append to schedule_changes
      SELECT @total_scheduled - @removed.length, @total_bytes - (SELECT coalesce(sum(bytes), 0) FROM (SELECT value AS bytes FROM jsonb_each(@removed.bytes)) AS removed_rows); -- into @total_scheduled, @total_bytes
      DELETE FROM recloser_payloads WHERE seq IN (SELECT value AS seq FROM jsonb_each(@removed.seq));
  UPDATE recloser_entries SET owner = NULL, claimed_until = NULL, prefetched = 0 WHERE seq IN (SELECT value AS seq FROM jsonb_each(@releases.seq)) AND owner IS NOT DISTINCT FROM @owner
    RETURNING partition, due_at AS due; -- append to changes
  UPDATE recloser_entries SET owner = @owner, claimed_until = @now + @claim_for, prefetched = 0
    WHERE seq IN (SELECT value AS seq FROM jsonb_each(@renewals.seq)) AND owner IS NOT DISTINCT FROM @owner;
  -- for each of forgotten, with @id, @origin:
    DELETE FROM recloser_arrivals WHERE id = @id AND origin = @origin AND backlog = @backlog;
  SELECT CASE WHEN @total_entries = @total_dead THEN 0 END;
  -- if 0:
    SELECT NULL; -- into @claims_from
  -- if changes has rows:
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT @backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), @revision,
      CASE WHEN max(pending) > 0 THEN @now END
      FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS pending, value ->> '$[2]' AS dead, value ->> '$[3]' AS due FROM jsonb_each(@changes.partition.pending.dead.due)) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    SELECT @total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT value AS dead FROM jsonb_each(@changes.dead)) AS changes_rows), @revision; -- into @total_dead, @last_revision
  -- if schedule_changes has rows:
    INSERT INTO recloser_scheduled_counts
      SELECT @backlog, partition, sum(scheduled) FROM (SELECT value ->> '$[0]' AS partition, value ->> '$[1]' AS scheduled FROM jsonb_each(@schedule_changes.partition.scheduled)) AS schedule_changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled;
    DELETE FROM recloser_scheduled_counts
      WHERE backlog = @backlog AND partition IN (SELECT value AS partition FROM jsonb_each(@schedule_changes.partition)) AND scheduled = 0;
    SELECT due_at FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_due
      WHERE backlog = @backlog AND revision > 0 AND due_at >= @schedule_from ORDER BY s.due_at, s.seq LIMIT 1; -- into @schedule_from
    SELECT @revision; -- into @last_revision
  SELECT CASE WHEN @last_revision = @revision THEN 0 END;
  -- if 0:
    UPDATE recloser_partitions INDEXED BY recloser_partitions_revision 
      SET due_from = CASE WHEN NOT (@pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = @backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = @backlog AND revision > 0 AND revision = @revision;
    SELECT name FROM recloser_partitions INDEXED BY recloser_partitions_empty
      WHERE backlog = @backlog AND pending = 0 AND dead = 0 AND revision < (@now - 60000) * 1000
      ORDER BY revision LIMIT 1000; -- append to emptied
    -- if emptied has rows:
      DELETE FROM recloser_partitions WHERE name IN (SELECT value AS name FROM jsonb_each(@emptied.name)) AND backlog = @backlog;
  SELECT queued_at FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from ORDER BY queued_at, seq LIMIT 1; -- into @oldest
  SELECT due_from FROM recloser_partitions INDEXED BY recloser_partitions_due
    WHERE backlog = @backlog AND due_from IS NOT NULL AND @is_paused = 0 ORDER BY due_from LIMIT 1; -- into @first_due
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (@now, coalesce(@oldest, @now), @total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes))
    WHERE name = @name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (@total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes));

-- ROUTINE mark, which writes
-- takes: name, id, origin
-- gives: outcomes
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @backlog IS NULL THEN 0 END;
  -- if 0:
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (@name, 0, 0, 0, 0, @now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
    SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
    SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN EXISTS (SELECT 1 FROM recloser_arrivals WHERE id = @id AND origin = @origin AND backlog = @backlog) THEN 0 END;
  -- if 0:
    SELECT 'present' AS outcome; -- append to outcomes
  -- otherwise:
    INSERT INTO recloser_arrivals VALUES (@id, @origin, @backlog);

-- ROUTINE names, which reads
-- takes: nothing
-- gives: backlogs
  SELECT name, results_to - results_from + 1 AS results FROM recloser_backlogs; -- append to backlogs

-- ROUTINE resultsOut, which reads
-- takes: name, after_number
-- gives: results
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT @after_number + 1; -- into @results_from
  SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT number, id, key, attempts, key_digest, partition, status, result, queued_at, delivered_at - @skew AS result_at, kept_until - @skew AS kept_until,
    coalesce(length(result), 0) AS bytes
    FROM recloser_results INDEXED BY recloser_results_number
    WHERE backlog = @backlog AND number > 0 AND number BETWEEN @results_from AND @results_to AND kept_until > @now ORDER BY number LIMIT 1000) AS listed)
    AS summed WHERE bytes_before < 4194304; -- append to results

-- ROUTINE resultsIn, which writes
-- takes: name, #results
-- gives: nothing
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
  SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
  SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  SELECT CASE WHEN @backlog IS NULL THEN 0 END;
  -- if 0:
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (@name, 0, 0, 0, 0, @now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = @name; -- into @backlog, @total_entries, @total_dead, @total_bytes, @delivered_at, @clock, @skew, @last_revision, @pending_from, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision
    SELECT greatest(@time + coalesce(@skew, 0), @clock); -- into @now
    SELECT @now - @time, greatest(@last_revision + 1, (@now) * 1000), CASE WHEN @paused_until > @now THEN @paused_until END; -- into @skew, @revision, @paused_until
  -- for each of results, with @id, @key, @attempts, @key_digest, @partition, @status, @result, @queued_at, @result_at, @kept_until:
    SELECT CASE WHEN NOT EXISTS (SELECT 1 FROM recloser_results WHERE id = @id AND backlog = @backlog) THEN 0 END;
    -- if 0:
      SELECT @results_to + 1, least(@prune_at, @kept_until + @skew + 60000); -- into @results_to, @prune_at
      INSERT INTO recloser_results (backlog, number, id, key, attempts, key_digest, partition, status, result, queued_at, delivered_at, kept_until)
        VALUES (@backlog, @results_to, @id, @key, @attempts, @key_digest, @partition, @status, @result, @queued_at, @result_at + @skew, @kept_until + @skew);
  SELECT CASE WHEN @last_revision = @revision THEN 0 END;
  -- if 0:
    UPDATE recloser_partitions INDEXED BY recloser_partitions_revision 
      SET due_from = CASE WHEN NOT (@pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = @backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries INDEXED BY recloser_entries_due WHERE backlog = @backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = @backlog AND revision > 0 AND revision = @revision;
    SELECT name FROM recloser_partitions INDEXED BY recloser_partitions_empty
      WHERE backlog = @backlog AND pending = 0 AND dead = 0 AND revision < (@now - 60000) * 1000
      ORDER BY revision LIMIT 1000; -- append to emptied
    -- if emptied has rows:
      DELETE FROM recloser_partitions WHERE name IN (SELECT value AS name FROM jsonb_each(@emptied.name)) AND backlog = @backlog;
  SELECT queued_at FROM recloser_entries INDEXED BY recloser_entries_age WHERE backlog = @backlog AND dead = 0 AND queued_at >= @pending_from ORDER BY queued_at, seq LIMIT 1; -- into @oldest
  SELECT due_from FROM recloser_partitions INDEXED BY recloser_partitions_due
    WHERE backlog = @backlog AND due_from IS NOT NULL AND @is_paused = 0 ORDER BY due_from LIMIT 1; -- into @first_due
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (@now, coalesce(@oldest, @now), @total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes))
    WHERE name = @name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (@total_entries - @total_dead, @total_dead, @total_bytes, @delivered_at, @skew, @last_revision, CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END, @claims_from, @inbox_from, @results_from, @results_to, @prune_at, @paused_until, @total_scheduled, @schedule_from, @is_paused, @pause_revision, coalesce(@dead_holds_key, dead_holds_key), coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes));

-- ROUTINE keys, which reads
-- takes: nothing
-- gives: keys
  SELECT key_id, index_id, secret FROM recloser_keys ORDER BY number, key_id; -- append to keys

-- ROUTINE addKeys, which writes
-- takes: name, #records
-- gives: keys
  -- for each of records, with @key_id, @index_id, @secret:
    INSERT INTO recloser_keys (key_id, index_id, secret, number)
      VALUES (@key_id, @index_id, @secret, (SELECT count(*) FROM recloser_keys)) ON CONFLICT DO NOTHING;
  SELECT key_id, index_id, secret FROM recloser_keys ORDER BY number, key_id; -- append to keys

-- ROUTINE keyUses, which reads
-- takes: nothing
-- gives: uses
  SELECT (SELECT name FROM recloser_backlogs WHERE id = used.backlog) AS name, data_key, id_key, order_key,
    sum(is_entry) AS entries, sum(1 - is_entry) AS results
    FROM (
    SELECT backlog, 1 AS is_entry,
    CASE WHEN payload_kind LIKE '%:%' THEN substr(payload_kind, length(payload_kind) - 7) END AS data_key,
    CASE WHEN payload_kind LIKE '%:%' THEN CASE WHEN substr(id, 1, 4) = 'enc.'
    THEN substr(id, 5, 8) END END AS id_key,
    CASE WHEN payload_kind LIKE '%:%' THEN CASE WHEN substr(key, 1, 4) = 'enc.'
    THEN substr(key, 5, 8) END END AS order_key
    FROM recloser_entries
    UNION ALL SELECT backlog, 0, CASE WHEN substr(result, 2, 4) = 'enc.'
    THEN substr(result, 6, 8) END, CASE WHEN substr(id, 1, 4) = 'enc.'
    THEN substr(id, 5, 8) END, NULL
    FROM recloser_results WHERE kept_until > @time
    ) AS used GROUP BY used.backlog, data_key, id_key, order_key; -- append to uses
