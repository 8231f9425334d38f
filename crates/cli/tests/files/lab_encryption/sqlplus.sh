#!/bin/sh
# Stands in for SQL*Plus with fixed answers for 1,000 rows, and notes each statement on a line in $ORACLE_HOME.
row() {
    echo "<tr>"
    for cell; do printf '<td>\n%s\n</td>\n' "$cell"; done
    echo "</tr>"
}

cpu=0 blocks=0
while IFS= read -r line; do
    case $line in
    PROMPT*) echo "${line#PROMPT }" ;;
    "SET "* | "CLEAR "* | "WHENEVER "* | "CONNECT "*) ;;
    /)
        printf '%s\n' "${sql# }" >>"$ORACLE_HOME/statements"
        case $sql in
        *CURRENT_SCHEMA*) schema=${sql##* } ;;
        *"'current_schema'"*) row 7 "" "$schema" ;;
        *version_full*) row 19.3.0.0.0 ;;
        *encryption_wallet*) row "$KEYSTORE" ;;
        *db_create_file_dest*) row +DATA ;;
        *dba_data_files*) row +DATA/file ;;
        *dba_segments*) row 65536 ;;
        *3DES168*) echo "ORA-28340: a different encryption algorithm has been chosen for the table" ;;
        *blocks_decrypted*)
            cpu=$((cpu + 5000)) blocks=$((blocks + 20))
            row cpu_us $cpu
            row blocks_read $blocks
            row blocks_decrypted $blocks
            ;;
        *"amount < 50") row 500 ;;
        *"amount >= 0" | *turns) row 549000 ;;
        *BETWEEN*) row 45 ;;
        " SELECT count(*) FROM t_"*) row 1000 ;;
        esac
        sql=
        ;;
    *) sql="$sql $line" ;;
    esac
done
