"""Words too common to say what a post is about. Listed here so that no corpus has to be downloaded."""

ENGLISH = frozenset(
    """
    about above after again against all almost also am an and any anyone anything are aren't as at be because been
    before being below between both but by can can't cannot cant could couldn't did didn't didnt do does doesn't doing
    don't dont down during each even ever every few for from further get gets getting got had hadn't has hasn't have
    haven't having he he'd he'll her here hers herself him himself his how i'd i'll i'm i've if im in into is isn't it
    its itself ive just let me might more most much must my myself no nor not now of off on once only or other our ours
    ourselves out over own really same shall she she'd she'll should shouldn't so some someone something still such
    than that thats the their theirs them themselves then there these they they'd they'll they're they've this those
    though through to too under until up upon us very was wasn't we we'd we'll we're we've were weren't what when where
    which while who whom whose why will with won't would wouldn't yet you you'd you'll you're you've your yours yourself
    """.split()  # noqa: SIM905
)
SPANISH = frozenset(
    """
    al algo aqui asi como con cual cuando de del desde donde el ella ellos en entre es esa ese eso esta estan este esto
    estoy fue ha hay la las le les lo los mas mi mis muy nos para pero por porque que quien se ser si sobre su sus
    tambien te tengo tiene todo todos tu tus un una uno unos ya yo
    """.split()  # noqa: SIM905
)
_SOCIAL = frozenset(["rt", "mt", "via", "cc", "dm", "ff", "ur", "lol", "xd", "dd", "ddd", "o_o", "t_t"])

STOP_WORDS = ENGLISH | SPANISH | _SOCIAL
