#include "index/path.h"

#include "base/array.h"

#include <stdlib.h>
#include <uchar.h>

typedef struct accent {
    uint32_t mark;
    const char16_t *letters, *composed;
} accent;

/* Unicode 14's canonical pairs below U+10000, sorted by mark. A pair never changes. */
static const accent accents[] = {
    {0x0300,
     u"AEINOUWYaeinouwy¨ÂÊÔÜâêôüĂăĒēŌōƠơƯưΑΕΗΙΟΥΩαεηιουωϊϋЕИеиἀἁἈἉἐἑἘἙἠἡἨἩἰἱἸἹὀὁὈὉὐὑὙὠὡὨὩ᾿῾",
     u"ÀÈÌǸÒÙẀỲàèìǹòùẁỳ῭ẦỀỒǛầềồǜẰằḔḕṐṑỜờỪừᾺῈῊῚῸῪῺὰὲὴὶὸὺὼῒῢЀЍѐѝἂἃἊἋἒἓἚἛἢἣἪἫἲἳἺἻὂὃὊὋὒὓὛὢὣὪὫ῍῝"},
    {0x0301,
     u"ACEGIKLMNOPRSUWYZacegiklmnoprsuwyz¨ÂÅÆÇÊÏÔÕØÜâåæçêïôõøüĂăĒēŌōŨũƠơƯưΑΕΗΙΟΥΩαεηιουωϊϋϒ"
     u"ГКгкἀἁἈἉἐἑἘἙἠἡἨἩἰἱἸἹὀὁὈὉὐὑὙὠὡὨὩ᾿῾",
     u"ÁĆÉǴÍḰĹḾŃÓṔŔŚÚẂÝŹáćéǵíḱĺḿńóṕŕśúẃýź΅ẤǺǼḈẾḮỐṌǾǗấǻǽḉếḯốṍǿǘẮắḖḗṒṓṸṹỚớỨứΆΈΉΊΌΎΏάέήίόύώΐΰϓ"
     u"ЃЌѓќἄἅἌἍἔἕἜἝἤἥἬἭἴἵἼἽὄὅὌὍὔὕὝὤὥὬὭ῎῞"},
    {0x0302, u"ACEGHIJOSUWYZaceghijosuwyzẠạẸẹỌọ", u"ÂĈÊĜĤÎĴÔŜÛŴŶẐâĉêĝĥîĵôŝûŵŷẑẬậỆệỘộ"},
    {0x0303, u"AEINOUVYaeinouvyÂÊÔâêôĂăƠơƯư", u"ÃẼĨÑÕŨṼỸãẽĩñõũṽỹẪỄỖẫễỗẴẵỠỡỮữ"},
    {0x0304, u"AEGIOUYaegiouyÄÆÕÖÜäæõöüǪǫȦȧȮȯΑΙΥαιυИУиуḶḷṚṛ",
     u"ĀĒḠĪŌŪȲāēḡīōūȳǞǢȬȪǕǟǣȭȫǖǬǭǠǡȰȱᾹῙῩᾱῑῡӢӮӣӯḸḹṜṝ"},
    {0x0306, u"AEGIOUaegiouȨȩΑΙΥαιυАЕЖИУаежиуẠạ", u"ĂĔĞĬŎŬăĕğĭŏŭḜḝᾸῘῨᾰῐῠӐӖӁЙЎӑӗӂйўẶặ"},
    {0x0307, u"ABCDEFGHIMNOPRSTWXYZabcdefghmnoprstwxyzŚśŠšſṢṣ",
     u"ȦḂĊḊĖḞĠḢİṀṄȮṖṘṠṪẆẊẎŻȧḃċḋėḟġḣṁṅȯṗṙṡṫẇẋẏżṤṥṦṧẛṨṩ"},
    {0x0308, u"AEHIOUWXYaehiotuwxyÕõŪūΙΥιυϒІАЕЖЗИОУЧЫЭаежзиоучыэіӘәӨө",
     u"ÄËḦÏÖÜẄẌŸäëḧïöẗüẅẍÿṎṏṺṻΪΫϊϋϔЇӒЁӜӞӤӦӰӴӸӬӓёӝӟӥӧӱӵӹӭїӚӛӪӫ"},
    {0x0309, u"AEIOUYaeiouyÂÊÔâêôĂăƠơƯư", u"ẢẺỈỎỦỶảẻỉỏủỷẨỂỔẩểổẲẳỞởỬử"},
    {0x030a, u"AUauwy", u"ÅŮåůẘẙ"},
    {0x030b, u"OUouУу", u"ŐŰőűӲӳ"},
    {0x030c, u"ACDEGHIKLNORSTUZacdeghijklnorstuzÜüƷʒ", u"ǍČĎĚǦȞǏǨĽŇǑŘŠŤǓŽǎčďěǧȟǐǰǩľňǒřšťǔžǙǚǮǯ"},
    {0x030f, u"AEIORUaeioruѴѵ", u"ȀȄȈȌȐȔȁȅȉȍȑȕѶѷ"},
    {0x0311, u"AEIORUaeioru", u"ȂȆȊȎȒȖȃȇȋȏȓȗ"},
    {0x0313, u"ΑΕΗΙΟΩαεηιορυω", u"ἈἘἨἸὈὨἀἐἠἰὀῤὐὠ"},
    {0x0314, u"ΑΕΗΙΟΡΥΩαεηιορυω", u"ἉἙἩἹὉῬὙὩἁἑἡἱὁῥὑὡ"},
    {0x031b, u"OUou", u"ƠƯơư"},
    {0x0323, u"ABDEHIKLMNORSTUVWYZabdehiklmnorstuvwyzƠơƯư",
     u"ẠḄḌẸḤỊḲḶṂṆỌṚṢṬỤṾẈỴẒạḅḍẹḥịḳḷṃṇọṛṣṭụṿẉỵẓỢợỰự"},
    {0x0324, u"Uu", u"Ṳṳ"},
    {0x0325, u"Aa", u"Ḁḁ"},
    {0x0326, u"STst", u"ȘȚșț"},
    {0x0327, u"CDEGHKLNRSTcdeghklnrst", u"ÇḐȨĢḨĶĻŅŖŞŢçḑȩģḩķļņŗşţ"},
    {0x0328, u"AEIOUaeiou", u"ĄĘĮǪŲąęįǫų"},
    {0x032d, u"DELNTUdelntu", u"ḒḘḼṊṰṶḓḙḽṋṱṷ"},
    {0x032e, u"Hh", u"Ḫḫ"},
    {0x0330, u"EIUeiu", u"ḚḬṴḛḭṵ"},
    {0x0331, u"BDKLNRTZbdhklnrtz", u"ḆḎḴḺṈṞṮẔḇḏẖḵḻṉṟṯẕ"},
    {0x0338,
     u"<=>\u2190\u2192\u2194\u21d0\u21d2\u21d4\u2203\u2208\u220b\u2223\u2225\u223c\u2243"
     u"\u2245\u2248\u224d\u2261\u2264\u2265\u2272\u2273\u2276\u2277\u227a\u227b\u227c\u227d"
     u"\u2282\u2283\u2286\u2287\u2291\u2292\u22a2\u22a8\u22a9\u22ab\u22b2\u22b3\u22b4\u22b5"
     u"\u2add",
     u"\u226e\u2260\u226f\u219a\u219b\u21ae\u21cd\u21cf\u21ce\u2204\u2209\u220c\u2224\u2226"
     u"\u2241\u2244\u2247\u2249\u226d\u2262\u2270\u2271\u2274\u2275\u2278\u2279\u2280\u2281"
     u"\u22e0\u22e1\u2284\u2285\u2288\u2289\u22e2\u22e3\u22ac\u22ad\u22ae\u22af\u22ea\u22eb"
     u"\u22ec\u22ed\u2adc"},
    {0x0342, u"¨αηιυωϊϋἀἁἈἉἠἡἨἩἰἱἸἹὐὑὙὠὡὨὩ᾿῾", u"῁ᾶῆῖῦῶῗῧἆἇἎἏἦἧἮἯἶἷἾἿὖὗὟὦὧὮὯ῏῟"},
    {0x0345, u"ΑΗΩάήαηωώἀἁἂἃἄἅἆἇἈἉἊἋἌἍἎἏἠἡἢἣἤἥἦἧἨἩἪἫἬἭἮἯὠὡὢὣὤὥὦὧὨὩὪὫὬὭὮὯὰὴὼᾶῆῶ",
     u"ᾼῌῼᾴῄᾳῃῳῴᾀᾁᾂᾃᾄᾅᾆᾇᾈᾉᾊᾋᾌᾍᾎᾏᾐᾑᾒᾓᾔᾕᾖᾗᾘᾙᾚᾛᾜᾝᾞᾟᾠᾡᾢᾣᾤᾥᾦᾧᾨᾩᾪᾫᾬᾭᾮᾯᾲῂῲᾷῇῷ"},
    {0x05b4, u"\u05d9", u"\ufb1d"},
    {0x05b7, u"\u05d0\u05f2", u"\ufb2e\ufb1f"},
    {0x05b8, u"\u05d0", u"\ufb2f"},
    {0x05b9, u"\u05d5", u"\ufb4b"},
    {0x05bc,
     u"\u05d0\u05d1\u05d2\u05d3\u05d4\u05d5\u05d6\u05d8\u05d9\u05da\u05db\u05dc\u05de\u05e0"
     u"\u05e1\u05e3\u05e4\u05e6\u05e7\u05e8\u05e9\u05ea",
     u"\ufb30\ufb31\ufb32\ufb33\ufb34\ufb35\ufb36\ufb38\ufb39\ufb3a\ufb3b\ufb3c\ufb3e\ufb40"
     u"\ufb41\ufb43\ufb44\ufb46\ufb47\ufb48\ufb49\ufb4a"},
    {0x05bf, u"\u05d1\u05db\u05e4", u"\ufb4c\ufb4d\ufb4e"},
    {0x05c1, u"\u05e9\ufb49", u"\ufb2a\ufb2c"},
    {0x05c2, u"\u05e9\ufb49", u"\ufb2b\ufb2d"},
    {0x0653, u"\u0627", u"\u0622"},
    {0x0654, u"\u0627\u0648\u064a\u06c1\u06d2\u06d5", u"\u0623\u0624\u0626\u06c2\u06d3\u06c0"},
    {0x0655, u"\u0627", u"\u0625"},
    {0x093c, u"\u0915\u0916\u0917\u091c\u0921\u0922\u0928\u092b\u092f\u0930\u0933",
     u"\u0958\u0959\u095a\u095b\u095c\u095d\u0929\u095e\u095f\u0931\u0934"},
    {0x09bc, u"\u09a1\u09a2\u09af", u"\u09dc\u09dd\u09df"},
    {0x09be, u"\u09c7", u"\u09cb"},
    {0x09d7, u"\u09c7", u"\u09cc"},
    {0x0a3c, u"\u0a16\u0a17\u0a1c\u0a2b\u0a32\u0a38", u"\u0a59\u0a5a\u0a5b\u0a5e\u0a33\u0a36"},
    {0x0b3c, u"\u0b21\u0b22", u"\u0b5c\u0b5d"},
    {0x0b3e, u"\u0b47", u"\u0b4b"},
    {0x0b56, u"\u0b47", u"\u0b48"},
    {0x0b57, u"\u0b47", u"\u0b4c"},
    {0x0bbe, u"\u0bc6\u0bc7", u"\u0bca\u0bcb"},
    {0x0bd7, u"\u0b92\u0bc6", u"\u0b94\u0bcc"},
    {0x0c56, u"\u0c46", u"\u0c48"},
    {0x0cc2, u"\u0cc6", u"\u0cca"},
    {0x0cd5, u"\u0cbf\u0cc6\u0cca", u"\u0cc0\u0cc7\u0ccb"},
    {0x0cd6, u"\u0cc6", u"\u0cc8"},
    {0x0d3e, u"\u0d46\u0d47", u"\u0d4a\u0d4b"},
    {0x0d57, u"\u0d46", u"\u0d4c"},
    {0x0dca, u"\u0dd9\u0ddc", u"\u0dda\u0ddd"},
    {0x0dcf, u"\u0dd9", u"\u0ddc"},
    {0x0ddf, u"\u0dd9", u"\u0dde"},
    {0x0f80, u"\u0fb2\u0fb3", u"\u0f76\u0f78"},
    {0x0fb5, u"\u0f40\u0f90", u"\u0f69\u0fb9"},
    {0x0fb7, u"\u0f42\u0f4c\u0f51\u0f56\u0f5b\u0f92\u0f9c\u0fa1\u0fa6\u0fab",
     u"\u0f43\u0f4d\u0f52\u0f57\u0f5c\u0f93\u0f9d\u0fa2\u0fa7\u0fac"},
    {0x102e, u"\u1025", u"\u1026"},
    {0x1b35, u"\u1b05\u1b07\u1b09\u1b0b\u1b0d\u1b11\u1b3a\u1b3c\u1b3e\u1b3f\u1b42",
     u"\u1b06\u1b08\u1b0a\u1b0c\u1b0e\u1b12\u1b3b\u1b3d\u1b40\u1b41\u1b43"},
    {0x3099,
     u"うかきくけこさしすせそたちつてとはひふへほゝウカキクケコサシスセソタチツテトハヒフヘ"
     u"ホワヰヱヲヽ",
     u"ゔがぎぐげござじずぜぞだぢづでどばびぶべぼゞヴガギグゲゴザジズゼゾダヂヅデドバビブベ"
     u"ボヷヸヹヺヾ"},
    {0x309a, u"はひふへほハヒフヘホ", u"ぱぴぷぺぽパピプペポ"},
};

/* A Korean syllable is a first consonant, a vowel, and perhaps a last consonant. */
enum {
    FIRSTS_FROM = 0x1100,
    FIRSTS = 19,
    VOWELS_FROM = 0x1161,
    VOWELS = 21,
    LASTS_FROM = 0x11a7, /* which stands for none */
    LASTS = 28,
    SYLLABLES_FROM = 0xac00
};

static uint32_t compose_korean(uint32_t letter, uint32_t mark) {
    uint32_t first = letter - FIRSTS_FROM, syllable = letter - SYLLABLES_FROM;
    uint32_t vowel = mark - VOWELS_FROM, last = mark - LASTS_FROM;
    if (first < FIRSTS && vowel < VOWELS)
        return SYLLABLES_FROM + (first * VOWELS + vowel) * LASTS;
    bool is_open = syllable < FIRSTS * VOWELS * LASTS && syllable % LASTS == 0;
    return is_open && last > 0 && last < LASTS ? letter + last : 0;
}

static int compare_marks(const void *a, const void *b) {
    return (int)((const accent *)a)->mark - (int)((const accent *)b)->mark;
}

uint32_t compose(uint32_t letter, uint32_t mark) {
    const accent *found = bsearch(&(accent){.mark = mark}, accents, COUNT_OF(accents),
                                  sizeof *accents, compare_marks);
    for (size_t i = 0; found && found->letters[i]; i++)
        if (found->letters[i] == letter)
            return found->composed[i];
    return compose_korean(letter, mark);
}
