#!/bin/sh
# Stands in for SQL*Plus, and has PostgreSQL run its queries on the tables of views.sql.
# It notes its arguments and what it is told in $ORACLE_HOME.
echo "$*" >>"$ORACLE_HOME/arguments"
separator=$(printf '\037')

as_html() {
    sed -e 's/&/\&amp;/g; s/</\&lt;/g; s/>/\&gt;/g; s/"/\&quot;/g' | awk -F "$separator" '
        /^ERROR: .*(permission denied|relation .* does not exist)/ { print "ORA-00942: table or view does not exist"; exit }
        /^ERROR: / { print "ORA-00900: " $0; exit }
        {
            if (NR == 1) print "<p>\n<table border=\"1\">\n<tr>\n<th scope=\"col\">\nHEADING\n</th>\n</tr>"
            print "<tr>"
            for (at = 1; at <= NF; at++) print "<td align=\"right\">\n" ($at == "" ? "&nbsp;" : "   " $at) "\n</td>"
            print "</tr>"
        }
        END { print "</table>\n<p>" }'
}

while IFS= read -r line; do
    printf '%s\n' "$line" >>"$ORACLE_HOME/input"
    case $line in
    "CONNECT / as sysdba") PGUSER=postgres ;;
    'CONNECT scott/"tiger"') PGUSER=scott ;;
    CONNECT*) printf 'ERROR:\nORA-01017: invalid username/password; logon denied\n' ;;
    PROMPT*) echo "${line#PROMPT }<br>" ;;
    "SET "* | "CLEAR "* | "WHENEVER "*) ;;
    /)
        "$ORACLE_HOME/psql" -XAt -U "$PGUSER" -F "$separator" -c "$(printf '%s' "$sql" | sed 's/#/_no/g')" 2>&1 </dev/null | as_html
        sql=
        ;;
    *) sql="$sql $line" ;;
    esac
done
