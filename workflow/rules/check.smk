"""How far to trust the estimates."""


use rule prepare as diagnose with:
    output:
        JOBS.output("diagnose"),
    message:
        "Checking the data and the design"


use rule prepare as check with:
    output:
        JOBS.output("check-.+"),
    message:
        "Checking: {params.title}"


use rule prepare as check_primary with:
    output:
        JOBS.output("check_primary"),
    message:
        "Testing the answer on this table"


use rule prepare as calibrate with:
    output:
        JOBS.output("calibrate-.+"),
    message:
        "Calibrating on simulated outcomes"


use rule prepare as conclude with:
    output:
        JOBS.output("conclude"),
    message:
        "Weighing the evidence against the threshold"
