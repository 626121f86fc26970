# Makes a manual page of section 3 from a public header, whose comments are the contracts.
#
# Variables: page, purpose, version and chapter; header, its name; link, the library or "";
# until, a pattern for the comment at which the internals begin; also, a pattern for later comments
# that are wanted all the same. A name that ends in an underscore is private, and is left out.

function escape(text,    out, c, i) {
    for (i = 1; i <= length(text); i++) {
        c = substr(text, i, 1)
        out = out (c == "\\" ? "\\e" : c == "-" ? "\\-" : c == "'" ? "\\(aq" : c)
    }
    return (text ~ /^\./ ? "\\&" : "") out
}

function add(line) {
    body = body line "\n"
}

# A comment's indented lines are examples, and words in backquotes are set in italics.
function add_comment(    lines, count, i, line, in_example, begins) {
    count = split(comment, lines, "\n")
    for (i = 1; i < count; i++) {
        line = escape(lines[i])
        if (line == "") {
            begins = 1
            continue
        }
        if (in_example && line ~ /^  / && begins) {
            add("")
        } else if (begins) {
            add((in_example ? ".EE\n" : "") ".PP" (line ~ /^  / ? "\n.EX" : ""))
            in_example = line ~ /^  /
        }
        begins = 0
        while (!in_example && sub(/`/, "\\fI", line))
            sub(/`/, "\\fR", line)
        add(line)
    }
    if (in_example)
        add(".EE")
    comment = ""
}

# Ends a group of declarations, which the comment before them describes.
function end_group() {
    if (declared != "") {
        add(".PP\n" declared (comment == "" ? ".br" : ".RS 4"))
        if (comment != "") {
            add_comment()
            add(".RE")
        }
    } else if (comment != "" && !has_code) {
        # A comment that stands alone begins a section, and any further sentences introduce that.
        if (sections++ && !is_past && match(comment, /^[^.\n]*(\. |\n$)/)) {
            heading = substr(comment, 1, RLENGTH)
            comment = substr(comment, RLENGTH + 1)
            gsub(/(\. |\n)$|`/, "", heading)
            add(".SS " escape(heading))
        } else if (sections > 1) {
            add(".PP")
        }
        add_comment()
    }
    comment = declared = ""
    has_code = 0
}

function declare(name, text, is_callable) {
    if (name ~ /_$/ || name in seen)
        return
    seen[name] = 1
    if (is_callable)
        names = names ", " name
    gsub(/[ \t]+/, " ", text)
    declared = declared ".in +8n\n.ti -8n\n\\fB" escape(text) "\\fR\n.in\n"
}

# Reads the lines that continue this one, up to one that matches the pattern.
function through(pattern,    text) {
    for (text = $0; $0 !~ pattern && getline > 0;)
        text = text "\n" $0
    return text
}

function read_macro(    text, name, head) {
    text = substr(through("(^|[^\\\\])$"), length("#define ") + 1)
    match(text, /^[A-Za-z0-9_]+(\([^)]*\))?/)
    name = head = substr(text, 1, RLENGTH)
    sub(/\(.*/, "", name)
    if (name !~ /_H$/)
        declare(name, "#define " (text ~ /^[A-Z0-9_]+ [0-9A-Z_]*[0-9A-Z]$/ ? text : head), head != name)
}

# Only a comment makes a member's line too long for the page, so it can be broken at any space.
function fold(line,    end) {
    for (end = 72; length(line) > 71 && end > 16; end--)
        if (substr(line, end, 1) == " " && substr(line, end + 1) != "*/")
            return escape(substr(line, 1, end - 1)) "\n" fold("       " substr(line, end + 1))
    return escape(line) "\n"
}

function read_type(    text, lines, count, i) {
    text = through("^}")
    gsub(/\n +\* /, " ", text)
    gsub(/\n +\*\//, " */", text)
    count = split(text, lines, "\n")
    if (lines[count] ~ /_;$/)
        return
    declared = declared ".EX\n"
    for (i = 1; i <= count; i++)
        if (lines[i] !~ /[a-z]_[,;]/)
            declared = declared fold(lines[i])
        else if (lines[i - 1] !~ /[a-z]_[,;]/)
            declared = declared "    ...\n"
    declared = declared ".EE\n"
}

function read_function(    text, name) {
    text = through("[;{]$")
    if ($0 == "{")
        through("^}")
    gsub(/^static inline |[ \n]*(FLYREC_PRINTF_\([^)]*\))?[ \n]*[;{]$/, "", text)
    gsub(/\n/, " ", text)
    name = text
    sub(/\(.*/, "", name)
    sub(/.*[ *]/, "", name)
    declare(name, text ";", text ~ /\(/)
}

/^\/\*/ {
    end_group()
    comment = through("\\*/") "\n"
    gsub(/^\/\*[ \n]( \* )?|[ \n]*\*\//, "", comment)
    gsub(/\n \* ?/, "\n", comment)
    is_past = is_past || (until != "" && comment ~ until)
    if (is_past && (also == "" || comment !~ also))
        comment = ""
    else if (is_past || !sections)
        end_group()
    next
}
/^$/ { end_group(); next }
is_past || /^(\/\/|#(if|else|endif|error|include|pragma)|extern "C"|})/ { next }
{ has_code = 1 }
/^#define / { read_macro(); next }
/^(typedef )?(struct|enum).*[{]$/ { read_type(); next }
{ read_function() }

END {
    end_group()
    print ".TH " escape(toupper(page)) " 3 \"\" \"flyrec " version "\"\n.nr HY 0\n.nh\n.ad l"
    print ".SH NAME\n" escape(page) names " \\- " escape(purpose)
    print ".SH SYNOPSIS\n.B #include <flyrec/" header ">"
    if (link != "")
        print ".PP\nLink with \\fB\\-l" escape(link) "\\fR, or ask pkg\\-config for \\fB" escape(link) "\\fR."
    printf ".SH DESCRIPTION\n%s", body
    print ".SH SEE ALSO\n.BR flyrec (1)\n.PP\nThe manual has more, in share/doc/flyrec/docs/" chapter "."
}
